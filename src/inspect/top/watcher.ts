import { TemplateInference } from '../../detect/infer-template.ts'
import { isDenied, isUnknownCommand } from '../../redis/errors.ts'
import type { RedisNode } from '../connect/connect.ts'
import { type Heat, type LiveSource, mergeRounds } from './heat.ts'
import { hotkeysSampler } from './hotkeys.ts'
import { lfuSampler } from './lfu.ts'
import { monitorSampler } from './monitor.ts'
import { type Sampler, SourceUnavailable } from './sampler.ts'
import { Tally } from './tally.ts'

const ROUND_MS = 1000
const MAX_ROUNDS = 60

/** The lengths of the rounds that fill a duration. */
export function roundsOf(durationMs: number): number[] {
  const count = Math.ceil(durationMs / ROUND_MS)
  return Array.from({ length: count }, () => durationMs / count)
}

/** Why a command gave nothing, in words for a report. */
export function reasonFor(error: unknown): string {
  if (isUnknownCommand(error)) return 'the server does not have the command, or it was renamed'
  return (error as Error).message.slice(0, 300)
}

/** Follows the heat of one node, with the first of its sources that works. */
export class Watcher {
  readonly node: RedisNode
  /** Why each source that was passed over could not be used. */
  readonly passedOver = new Map<LiveSource, string>()
  /** Accesses to keys whose names are too long to follow. */
  unnamed = 0
  readonly #samplers: Map<LiveSource, Sampler>
  readonly #inference: TemplateInference
  readonly #rounds: Heat[] = []

  constructor(node: RedisNode, sources: LiveSource[], inference = new TemplateInference()) {
    const samplers = { hotkeys: hotkeysSampler, monitor: monitorSampler, lfu: lfuSampler() }
    this.node = node
    this.#samplers = new Map(sources.map((source) => [source, samplers[source]]))
    this.#inference = inference
  }

  /** Whether some source measured the round. Throws if the node cannot be reached. */
  async round(ms: number, signal: AbortSignal | undefined): Promise<boolean> {
    for (const [source, sampler] of this.#samplers) {
      const tally = new Tally(this.#inference, this.node.role === 'replica')
      try {
        this.#rounds.push(await sampler({ node: this.node, ms, tally, signal }))
      } catch (error) {
        if (!(error instanceof SourceUnavailable) && (error as Error).name !== 'ReplyError') throw error
        this.passedOver.set(source, reasonFor(error))
        if (isDenied(error)) this.#samplers.delete(source)
        continue
      }
      this.passedOver.delete(source)
      this.unnamed += tally.unnamed
      if (this.#rounds.length > MAX_ROUNDS) this.#rounds.shift()
      return true
    }
    return false
  }

  /** The mean of the latest rounds. */
  heat(rounds = MAX_ROUNDS): Heat | undefined {
    return mergeRounds(this.#rounds.slice(-rounds))
  }

  get refusals(): string {
    return [...this.passedOver].map(([source, reason]) => `${source.toUpperCase()}: ${reason}`).join('; ')
  }
}
