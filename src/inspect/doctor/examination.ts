import type { Redis } from 'ioredis'
import type { RedisNode } from '../connect/connect.ts'
import type { LiveSource } from '../top/heat.ts'
import { pause } from '../top/sampler.ts'
import { reasonFor, roundsOf, Watcher } from '../top/watcher.ts'
import type { NodeEvidence, Skipped } from './evidence.ts'
import { pointsAtClients } from './judges/connections.ts'
import { explainRefusal } from './refusal.ts'
import {
  completeKeys,
  type LatencyReply,
  parseClients,
  parseLatency,
  parseSlowlog,
  type SlowlogReply,
} from './replies.ts'
import { sampleSizes, sizeSuspects } from './sizes.ts'

export interface Plan {
  durationMs: number
  /** How far back the server's logs count. */
  sinceMs: number
  sources: LiveSource[]
  /** How long to look for big keys. */
  scanMs: number
  cluster: boolean
  /** Ends the watch and the scan. */
  signal: AbortSignal
  onStep(step: Step): void
}

export type Step = 'watching' | 'sizing'

const SLOWLOG_ENTRIES = 256
/** On a node that is blocked most of the time, heat is given up so long after the watch should have ended. */
const HEAT_GRACE_MS = 1000

const CHECKS = {
  info: 'INFO (CPU, network, memory, clients, hit rate, persistence, replication)',
  slowlog: 'SLOWLOG (slow commands and scripts)',
  latency: 'LATENCY (fork, disk and expiry events)',
  heat: 'key heat (hot keys and slots)',
  sizes: 'sizes of hot and slow keys',
  scan: 'SCAN (big keys and heavy slots)',
  clients: 'CLIENT LIST (who holds buffers and connections)',
}
type Check = keyof typeof CHECKS

/** Gathers the evidence of one node. It can be read at any moment, so a node that hangs loses only the rest. */
export class Examination {
  readonly evidence: NodeEvidence
  readonly #node: RedisNode
  readonly #plan: Plan
  /** The checks that have not succeeded, with the reason. */
  readonly #open = new Map<Check, string>()

  constructor(node: RedisNode, plan: Plan) {
    this.#node = node
    this.#plan = plan
    const fault = 'It gave no answer in time.'
    this.evidence = {
      address: node.address,
      role: node.role,
      seconds: plan.durationMs / 1000,
      sizes: [],
      fault,
    }
    for (const check of Object.keys(CHECKS) as Check[]) this.#open.set(check, 'it did not finish in time')
    if (node.role === 'replica') this.#open.delete('scan')
    this.#open.delete('clients')
  }

  get skipped(): Skipped[] {
    const { address: node, fault } = this.evidence
    if (fault) return [{ check: 'every check', node, reason: fault }]
    return [...this.#open].map(([check, reason]) => ({ check: CHECKS[check], node, reason }))
  }

  async run(): Promise<void> {
    const { evidence } = this
    try {
      await this.#watch(await this.#node.connection())
    } catch (error) {
      evidence.fault = await explainRefusal(reasonFor(error))
      return
    }
    // Only now, or the doctor would find its own commands in the counters and the samples.
    this.#plan.onStep('sizing')
    const { cluster, scanMs, signal } = this.#plan
    await Promise.all([
      this.#check('sizes', () => sizeSuspects(this.#node, evidence)),
      evidence.role === 'primary' &&
        this.#check('scan', () =>
          sampleSizes(this.#node, evidence, { durationMs: scanMs, slots: cluster, signal }),
        ),
      pointsAtClients(evidence) && this.#check('clients', () => this.#listClients()),
    ])
    this.#completeKeys()
  }

  async #watch(redis: Redis): Promise<void> {
    const { evidence } = this
    // Commands are sent together throughout: on a blocked node, each round trip waits for a slow command.
    const [before, newest] = await Promise.all([
      this.#node.info('all'),
      redis.call('slowlog', 'get', 1).catch(() => []) as Promise<SlowlogReply>,
    ])
    const startedAt = performance.now()
    evidence.fault = undefined
    const [, pingMs] = await Promise.all([this.#measureHeat(), quickestPing(redis)])

    const [after, slowlog, latency] = await Promise.all([
      this.#node.info('all'),
      this.#check(
        'slowlog',
        () => redis.callBuffer('slowlog', 'get', SLOWLOG_ENTRIES) as Promise<SlowlogReply>,
      ),
      this.#check('latency', () => redis.call('latency', 'latest') as Promise<LatencyReply>),
    ])
    Object.assign(evidence, { before, after, pingMs, seconds: (performance.now() - startedAt) / 1000 })
    if (after) this.#open.delete('info')
    else this.#open.set('info', 'the server denies it, or it was renamed')

    const now = Number(after?.server_time_usec) / 1e6 || Date.now() / 1000
    const recent = ({ secondsAgo }: { secondsAgo: number }) =>
      secondsAgo <= Math.max(this.#plan.sinceMs / 1000, evidence.seconds + 1)
    evidence.slowlog = slowlog && parseSlowlog(slowlog, now, newest[0]?.[0] ?? -1).filter(recent)
    evidence.latency = latency && parseLatency(latency, now).filter(recent)
    this.#completeKeys()
  }

  async #measureHeat(): Promise<void> {
    const { durationMs, sources } = this.#plan
    const endsAt = performance.now() + durationMs
    const watcher = new Watcher(this.#node, sources)
    const late = new AbortController()
    const abort = () => late.abort()
    this.#plan.signal.addEventListener('abort', abort)
    if (this.#plan.signal.aborted) abort()
    const rounds = async () => {
      for (const ms of roundsOf(durationMs)) {
        if (late.signal.aborted || performance.now() > endsAt) return
        if (!(await watcher.round(ms, late.signal))) throw new Error(watcher.refusals)
      }
    }
    const watched = this.#check('heat', rounds).then(() => pause(endsAt - performance.now(), late.signal))
    await Promise.race([watched, pause(durationMs + HEAT_GRACE_MS, late.signal)])
    abort()
    this.#plan.signal.removeEventListener('abort', abort)
    this.evidence.heat = watcher.heat()
    if (this.evidence.heat) this.#open.delete('heat')
  }

  async #listClients(): Promise<void> {
    const redis = await this.#node.connection()
    this.evidence.clients = parseClients(String(await redis.call('client', 'list')))
  }

  #completeKeys(): void {
    const { evidence } = this
    if (!evidence.slowlog) return
    const known = [...(evidence.heat?.keys ?? []), ...evidence.sizes].map(({ key }) => key)
    evidence.slowlog = evidence.slowlog.map((entry) => completeKeys(entry, known))
  }

  async #check<T>(check: Check, run: () => Promise<T>): Promise<T | undefined> {
    try {
      const result = await run()
      // Heat counts as checked only once it has been taken.
      if (check !== 'heat') this.#open.delete(check)
      return result
    } catch (error) {
      if (check !== 'heat' || !this.evidence.heat) this.#open.set(check, reasonFor(error))
      return undefined
    }
  }
}

async function quickestPing(redis: Redis): Promise<number | undefined> {
  const times: number[] = []
  do {
    const sentAt = performance.now()
    if (!(await redis.ping().catch(() => undefined))) return undefined
    times.push(performance.now() - sentAt)
  } while (times.length < 3 && Math.max(...times) < 50)
  return Math.min(...times)
}
