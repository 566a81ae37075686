import { noop } from '../base/noop.ts'
import type { Argument, Key } from '../redis/key.ts'
import { type Link, request } from './link.ts'
import { inRuns, type Party, type Waiter } from './waiters.ts'

export type SnapshotKind = 'mget' | 'multi'

export interface SnapshotHost {
  answer(party: Party, sentAt: number, error: Error | undefined, raw?: unknown): void
  refused(kind: SnapshotKind, error: Error): void
  /** Sends these runs in place of the parties that their callers were in. */
  resend(parties: Party[], runs: Party[], sentAt: number): void
  finished(snapshot: Snapshot): void
}

/**
 * Several distinct reads as one atomic command: MGET when all are GETs, and otherwise a MULTI.
 *
 * Sometimes a read must then be made on its own after all: Redis may refuse the snapshot (a migrating slot,
 * MULTI when memory is full), and MGET gives nil where GET gives WRONGTYPE. That second read must not see the
 * application's later writes, so `secure` sends it early, just ahead of a command that could change its answer.
 */
export class Snapshot {
  private readonly link: Link
  private readonly host: SnapshotHost
  private readonly parties: Party[]
  /** In the order of the calls. */
  private readonly waiters: Waiter[]
  private readonly sentAt: number
  private backups: Map<Party, Promise<unknown>> | undefined

  constructor(link: Link, host: SnapshotHost, parties: Party[], waiters: Waiter[], now: number) {
    this.link = link
    this.host = host
    this.parties = parties
    this.waiters = waiters
    this.sentAt = now
  }

  send(kind: SnapshotKind): void {
    const { link, parties } = this
    const { key } = (parties[0] as Party).read.owner
    const done = (error: Error | undefined, raw?: unknown): void => this.settle(kind, error, raw)
    if (kind === 'mget') {
      const keys = parties.map(({ read }) => read.args[0] as Argument)
      link.send('primary', key, 'mget', keys, done)
      for (const party of parties) if (party.read.last === 'nil') this.backup(party)
    } else {
      link.send('primary', key, 'multi', [], noop)
      for (const { read } of parties) link.send('primary', key, read.form.spec.name, read.args, noop)
      link.send('primary', key, 'exec', [], done)
    }
  }

  /** Call before a command that may change these keys, or any key. */
  secure(keys: ReadonlySet<Key> | undefined): void {
    for (const party of this.parties) {
      if (!keys || party.read.keys.some((key) => keys.has(key))) this.backup(party)
    }
  }

  private settle(kind: SnapshotKind, error: Error | undefined, raw: unknown): void {
    const { host, parties, sentAt } = this
    host.finished(this)
    const refused = error && this.link.isRefusal(error)
    if (error && !refused && !this.link.wouldRetry(error)) {
      for (const party of parties) host.answer(party, sentAt, error)
      return
    }
    if (refused) host.refused(kind, error)
    const replies = Array.isArray(raw) && raw.length === parties.length ? raw : undefined
    if (!replies) {
      this.fallBack()
      return
    }
    for (let i = 0; i < parties.length; i++) {
      const party = parties[i] as Party
      const reply: unknown = replies[i]
      if (reply instanceof Error) {
        const { form, args } = party.read
        host.answer(
          party,
          sentAt,
          Object.assign(reply, { command: { name: form.spec.name, args: [...args] } }),
        )
      } else if (reply !== null || kind === 'multi') {
        host.answer(party, sentAt, undefined, reply)
      } else {
        this.answerFromBackup(party, () => null)
      }
    }
  }

  /** No longer atomic, so equal reads may share a command only where they follow each other. */
  private fallBack(): void {
    const unsent: Party[] = []
    for (const party of this.parties) {
      if (this.backups?.has(party)) this.answerFromBackup(party, (own) => own)
      else unsent.push(party)
    }
    const reads = new Set(unsent.map(({ read }) => read))
    this.host.resend(unsent, inRuns(this.waiters.filter(({ read }) => reads.has(read))), this.sentAt)
  }

  private answerFromBackup(party: Party, replyOf: (own: unknown) => unknown): void {
    const { host, sentAt } = this
    this.backup(party).then(
      (own) => host.answer(party, sentAt, undefined, replyOf(own)),
      (failure: Error) => host.answer(party, sentAt, failure),
    )
  }

  private backup(party: Party): Promise<unknown> {
    this.backups ??= new Map()
    let backup = this.backups.get(party)
    if (!backup) {
      const { owner, form, args } = party.read
      owner.counts.sent++
      backup = request(this.link, 'ahead', owner.key, form.spec.name, args)
      backup.catch(noop)
      this.backups.set(party, backup)
    }
    return backup
  }
}
