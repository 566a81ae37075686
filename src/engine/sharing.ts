import { afterIo, type Clock } from '../base/clock.ts'
import type { Detector } from '../detect/detector.ts'
import { bytesFor } from '../detect/measure.ts'
import { isDenied } from '../redis/errors.ts'
import type { Key } from '../redis/key.ts'
import type { Capabilities } from './capabilities.ts'
import type { Copies } from './copies/copies.ts'
import type { Link } from './link.ts'
import type { LastKnown } from './overload/last-known.ts'
import type { Read } from './read.ts'
import { Snapshot, type SnapshotHost, type SnapshotKind } from './snapshot.ts'
import type { Telemetry } from './telemetry.ts'
import { append, byRead, inRuns, type Party, Waiter } from './waiters.ts'
import type { Warnings } from './warnings.ts'

const MAX_WAITERS = 1024
/** Batches of one in a row after which reads stop waiting for company. */
const PATIENCE = 4
const REPLIES_PER_MEASUREMENT = 16
const RETRY_REFUSED_MS = 1000
const RETRY_DENIED_MS = 600_000

export interface SharingParts {
  link: Link
  clock: Clock
  detector: Detector
  capabilities: Capabilities
  warnings: Warnings
  lastKnown: LastKnown
  telemetry: Telemetry
  copies: Copies
}

/**
 * Lets hot reads that wait together share one command, without changing any answer. Reads gather until the
 * event loop has handled its I/O, or until any other command is issued, and never join one already sent.
 */
export class Sharing implements SnapshotHost {
  private readonly parts: SharingParts
  private waiting: Waiter[] = []
  private last: Waiter | undefined
  private readonly snapshots = new Set<Snapshot>()
  private readonly refusedUntil: Record<SnapshotKind, number> = { mget: 0, multi: 0 }
  private scheduled = false
  private unanswered = 0
  private patience = 0
  /** When the oldest waiting read began to wait for company. */
  private gatheringSince: number | undefined

  constructor(parts: SharingParts) {
    this.parts = parts
  }

  get isGathering(): boolean {
    return this.last !== undefined
  }

  join(read: Read, seat: number): Promise<unknown> {
    const { last } = this
    if (last !== undefined && last.read === read && read.immutable && last.seat === seat) {
      last.calls++
      return last.promise
    }
    const waiter = new Waiter(read, seat)
    this.last = waiter
    const count = this.waiting.push(waiter)
    // A lone caller goes at once. Reads start to gather when one arrives while another is unanswered.
    const alone = count === 1 && this.patience === 0 && this.unanswered === 0
    if (alone || count >= MAX_WAITERS || this.parts.link.wouldOvertake?.()) this.flush()
    else if (!this.scheduled) {
      this.gatheringSince = this.parts.clock.now()
      this.scheduled = true
      if (this.parts.link.gather) this.parts.link.gather(this.flushScheduled)
      else afterIo(this.flushScheduled)
    }
    return waiter.promise
  }

  /** Sends the waiting reads. Call before any other command. */
  flush(): void {
    const { last } = this
    if (last === undefined) return
    let { waiting } = this
    this.waiting = []
    this.last = undefined
    this.patience = waiting.length > 1 || last.calls > 1 ? PATIENCE : Math.max(this.patience - 1, 0)
    const { link, clock, copies } = this.parts
    const now = clock.now()
    if (this.gatheringSince !== undefined) this.parts.telemetry.record('queue', now - this.gatheringSince)
    this.gatheringSince = undefined
    if (copies.size > 0) waiting = copies.reads.take(waiting, now)
    if (waiting.length === 0) return
    const runs = inRuns(waiting)
    if (runs.length === 1) this.sendAlone(runs[0] as Party, now)
    else if (!link.clustered) link.together(() => this.sendBatch(waiting, runs, now))
    else link.together(() => bySlot(waiting).forEach((part) => void this.sendBatch(part, inRuns(part), now)))
  }

  /** Call before a command that may change these keys, or any key. */
  secure(keys?: readonly Key[]): void {
    this.parts.copies.reads.secure(keys)
    if (this.snapshots.size === 0) return
    const changing = keys && new Set(keys)
    for (const snapshot of this.snapshots) snapshot.secure(changing)
  }

  /** A new connection may be to a server that allows more. */
  reset(): void {
    this.refusedUntil.mget = this.refusedUntil.multi = 0
  }

  /** A reply from a copy is as old as `readAt`. */
  answer(
    party: Party,
    sentAt: number,
    error: Error | undefined,
    raw?: unknown,
    readAt: number = sentAt,
  ): void {
    const { read } = party
    this.unanswered--
    if (error) {
      read.last = 'unknown'
      party.reject(error)
      return
    }
    read.last = raw === null ? 'nil' : 'value'
    if (read.replies++ % REPLIES_PER_MEASUREMENT === 0) this.measure(read, raw, sentAt)
    if (read.keys.length === 1) read.owner.counts.bytes += read.bytes * party.calls
    this.parts.lastKnown.remember(read.form, read.args, raw, readAt)
    party.resolve(raw)
  }

  refused(kind: SnapshotKind, error: Error): void {
    const denied = isDenied(error)
    this.refusedUntil[kind] = this.parts.clock.now() + (denied ? RETRY_DENIED_MS : RETRY_REFUSED_MS)
    if (denied) this.parts.warnings.once('snapshot-denied')
  }

  resend(parties: Party[], runs: Party[], sentAt: number): void {
    this.unanswered += runs.length - parties.length
    for (const run of runs) {
      const { owner, form, args } = run.read
      owner.counts.sent++
      this.parts.link.send('ahead', owner.key, form.spec.name, args, (error, raw) =>
        this.answer(run, sentAt, error, raw),
      )
    }
  }

  finished(snapshot: Snapshot): void {
    this.snapshots.delete(snapshot)
  }

  private readonly flushScheduled = (): void => {
    this.scheduled = false
    this.flush()
  }

  /**
   * With GET a, GET b, GET a, answering both reads of `a` from the first command would show a new `b` and
   * then an older `a`. So reads that interleave are merged only as a snapshot, and otherwise go run by run.
   */
  private sendBatch(waiters: Waiter[], runs: Party[], now: number): void {
    const parties = runs.length > 1 ? byRead(waiters) : runs
    const kind = parties.length > 1 ? this.snapshotKind(parties, runs.length, now) : undefined
    if (!kind) {
      for (const party of runs) this.sendAlone(party, now)
      return
    }
    for (const party of parties) this.count(party)
    const snapshot = new Snapshot(this.parts.link, this, parties, waiters, now)
    this.snapshots.add(snapshot)
    snapshot.send(kind)
  }

  /** The snapshot that takes fewer commands than the runs would, if there is one. */
  private snapshotKind(parties: Party[], runs: number, now: number): SnapshotKind | undefined {
    const { link, capabilities, warnings } = this.parts
    const { key } = (parties[0] as Party).read.owner
    let gets = true
    let nils = 0
    for (const { read } of parties) {
      if (read.last === 'unknown') return undefined
      if (read.last === 'nil') nils++
      gets &&= read.form.spec.name === 'get' && read.args.length === 1
    }
    if (!link.isDrained(key)) return undefined
    if (gets && nils + 1 < runs && now >= this.refusedUntil.mget) return 'mget'
    if (parties.length + 2 >= runs || now < this.refusedUntil.multi) return undefined
    const { answer } = capabilities.probe('multi', key, now)
    if (answer === 'denied' || answer === 'no') warnings.once('snapshot-denied')
    return answer === 'yes' ? 'multi' : undefined
  }

  private sendAlone(party: Party, now: number): void {
    const { owner, form, args } = party.read
    this.count(party)
    this.parts.link.send('queued', owner.key, form.spec.name, args, (error, raw) =>
      this.answer(party, now, error, raw),
    )
  }

  /** Call for each command that is sent for a party. */
  count({ read, calls }: Party): void {
    this.unanswered++
    for (const key of read.keys) {
      const stats = read.keys.length === 1 ? read.owner.stats : this.parts.detector.keys.get(key)
      if (!stats) continue
      stats.pending.reads += calls
      stats.pending.sent++
      stats.pending.shared += calls - 1
      if (read.keys.length > 1) stats.pending.bytes += (stats.readBytes ?? 0) * calls
    }
  }

  private measure(read: Read, reply: unknown, sentAt: number): void {
    const { detector, clock } = this.parts
    const exchange = { spec: read.form.spec, args: read.args, keyCount: read.keys.length, reply }
    const now = clock.now()
    read.bytes = bytesFor(exchange, 0)
    for (const [index, key] of read.keys.entries()) {
      const stats = detector.keys.get(key)
      if (stats) detector.measured(stats, exchange, index, sentAt, now)
    }
  }
}

function bySlot(waiters: readonly Waiter[]): Waiter[][] {
  const slots = new Map<number, Waiter[]>()
  for (const waiter of waiters) append(slots, waiter.read.owner.slot, waiter)
  return [...slots.values()]
}
