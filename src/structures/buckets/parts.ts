import { setTimeout as sleep } from 'node:timers/promises'
import { HeatsinkError } from '../../base/errors.ts'
import type { Argument, Key } from '../../redis/key.ts'
import type { Backend } from '../shared/backend.ts'
import { type Kind, type Layout, newLayout } from './layout.ts'
import { Marker, type Root } from './marker.ts'
import { type PartScript, PLAIN, PLAIN_IF_PRESENT, type Refusal } from './part-script.ts'
import { patient } from './sender.ts'
import { keysOf, settle } from './upkeep.ts'

/** The pauses of one call add up to at most this. */
const MAX_WAIT_MS = 10_000
const MAX_PAUSE_MS = 20

export interface CollectionOptions {
  /** If set, a write that finds no key creates a split one with this many buckets. Otherwise it is plain. */
  buckets?: number | undefined
  /** When a collection created that way expires, in Unix milliseconds. */
  expiresAt?: number | undefined
  /** Stored in the layout of a collection created that way. */
  cap?: number | undefined
}

/** Thrown inside `Parts.use`, which handles it. */
export class Refused {
  readonly reason: Refusal

  constructor(reason: Refusal) {
    this.reason = reason
  }
}

/** Finds the keys that hold a collection now, runs scripts on them, and follows changes of layout. */
export class Parts {
  readonly kind: Kind
  readonly marker: Marker
  private readonly backend: Backend
  private readonly options: CollectionOptions
  /** Only a guess: each part checks for itself that it is still in use. At first the guess is a plain key. */
  private known: Root | undefined

  constructor(backend: Backend, kind: Kind, key: Key, options: CollectionOptions) {
    this.backend = backend
    this.kind = kind
    this.options = options
    this.marker = new Marker(patient(backend), key)
  }

  /** Throws `Refused` if the part ran nothing. */
  async run(
    layout: Layout | undefined,
    index: number,
    part: PartScript,
    args: readonly Argument[],
  ): Promise<unknown> {
    const { sender, names } = this.marker
    const keys = layout ? keysOf(names.bucket(layout.current, index)) : [...this.marker.keys, names.absent]
    const plain = part.writes && this.options.buckets ? PLAIN_IF_PRESENT : PLAIN
    const all = [...args, this.kind, layout ? String(layout.attempt) : plain]
    let reply: unknown
    if (part.writes) {
      const { link, tickets } = this.backend
      const receipts = `heatsink:split:{${link.clustered ? names.tag(layout?.current, index) : 0}}:receipts:${tickets.writer}`
      // Not `evalOnce`: a retry during a slot migration has to carry the same ticket.
      reply = await tickets.use((ticket) => sender.eval(part.script, [...keys, receipts], [...all, ticket]))
    } else {
      reply = await sender.eval(part.script, keys.slice(0, 2), all, true)
    }
    if (Array.isArray(reply)) return reply[0]
    throw new Refused(String(reply) as Refusal)
  }

  /**
   * Runs `step` on the current layout until no part refuses. The marker is read alongside, so that its loss
   * is noticed at once, and `confirmed` is called each time that has shown the step's answers to be good.
   */
  async use<T>(step: (layout: Layout | undefined) => Promise<T>, confirmed?: () => void): Promise<T> {
    let sealedMs = 0
    for (let waited = 0, pause = 0; waited < MAX_WAIT_MS; waited += pause) {
      const seen = this.known
      const [outcome, unchanged] = await Promise.allSettled([
        step(seen?.layout),
        !seen?.layout || this.marker.isStill(seen.text),
      ])
      if (unchanged.status === 'rejected') throw unchanged.reason
      const refused = outcome.status === 'rejected' && outcome.reason instanceof Refused && outcome.reason
      const root = refused || !unchanged.value ? await this.refresh() : undefined
      confirmed?.()
      if (outcome.status === 'fulfilled') return outcome.value
      if (!refused || !root) throw outcome.reason

      const { layout } = root
      const same = layout && layout.current.id === seen?.layout?.current.id
      if (same && refused.reason === 'missing') throw this.marker.bucketLost()
      if (!layout && root.holds === 'none' && refused.reason === 'changed') await this.create(root)
      const stillSealed = same && refused.reason === 'sealed' && layout.attempt === seen?.layout?.attempt
      sealedMs = stillSealed ? sealedMs + pause : 0
      if (stillSealed && sealedMs >= (layout.move?.patienceMs ?? 0)) await this.voidSeal(layout)
      pause = Math.min(MAX_PAUSE_MS, pause + 1)
      if (pause > 1) await sleep(pause)
    }
    throw new HeatsinkError(
      'BUSY',
      `The layout of ${this.marker.label} did not settle in ${MAX_WAIT_MS / 1000} s; check that the clocks of the Redis nodes agree`,
    )
  }

  async refresh(): Promise<Root> {
    const root = await this.inspect()
    if (root.markerLost) throw this.marker.lost(root)
    this.known = root
    return root
  }

  /** The same, but accepts a collection whose marker is lost. */
  async inspect(): Promise<Root> {
    const root = await settle(this.marker)
    const type = root.layout?.type ?? root.holds
    const fits = type === this.kind || type === 'none'
    if (!fits || root.markerLost) this.known = undefined
    if (fits) return root
    throw new HeatsinkError(
      'LAYOUT_CONFLICT',
      `${this.marker.label} holds a ${root.layout ? 'split ' : ''}${type}, not a ${this.kind}; use another key`,
    )
  }

  private async create({ now }: Root): Promise<void> {
    const { buckets, expiresAt, cap } = this.options
    if (!buckets) return
    if (expiresAt && expiresAt <= now)
      throw new HeatsinkError(
        'OUT_OF_RANGE',
        `${this.marker.label} is past its expiry, so it takes no writes`,
      )
    await this.marker.swap('', { ...newLayout(this.kind, buckets, 'creating', expiresAt), cap })
    await this.refresh()
  }

  /** The splitter is slow or dead. It can switch only at the attempt that it sealed, so this frees the buckets. */
  private async voidSeal({ id, attempt }: Layout): Promise<void> {
    await this.marker.update((it) =>
      it.id === id && it.attempt === attempt ? { ...it, attempt: attempt + 1 } : undefined,
    )
    await this.refresh()
  }
}

/** Waits for every part, so that none is still running when the step is tried again. */
export async function allParts<T>(running: Promise<T>[]): Promise<T[]> {
  const outcomes = await Promise.allSettled(running)
  const errors = outcomes.flatMap((it) => (it.status === 'rejected' ? [it.reason] : []))
  // A part that only has to wait goes first, or its calls would fail with those of a lost bucket.
  const waiting = errors.find((error) => error instanceof Refused && error.reason !== 'missing')
  if (errors.length > 0) throw waiting ?? errors[0]
  return outcomes.map((it) => (it as PromiseFulfilledResult<T>).value)
}
