import type { Call, Loss, Operation } from '../history.ts'
import { boundOf, firstValueOf, isRow, REGISTER_RANGE } from '../keys.ts'
import type { Findings, ViolationKind } from './findings.ts'
import { Floor, mayBeLost, WINDOW_MS } from './floor.ts'

type Access = Operation<Extract<Call, { kind: 'read' | 'write' }>>

/**
 * One key whose number only rises. An answer must be at least what was acknowledged to anyone `maxStale` before
 * the call, and to its own client at any time before it. With no `maxStale` that is linearizability.
 */
export class Register {
  /** The longest that an answer had been out of date when it was asked for. */
  stalestMs = 0
  private readonly key: string
  private readonly findings: Findings
  private readonly all = new Floor()
  private readonly own = new Map<string, Floor>()
  private losses: Loss[] = []

  constructor(key: string, findings: Findings) {
    this.key = key
    this.findings = findings
  }

  see(access: Access, value: number): void {
    const first = firstValueOf(this.key)
    if (!(value >= first && value < first + REGISTER_RANGE)) this.report('wrong-value', access, 'not its own')
    else if (access.kind === 'write') this.written(access, value)
    else this.read(access, value, access.exact ? 0 : boundOf(this.key))
  }

  lose(loss: Loss): void {
    this.losses = [...this.losses.filter(({ at }) => at > loss.at - WINDOW_MS), loss]
    for (const floor of [this.all, ...this.own.values()]) floor.lower(loss, loss.kept[this.key] as number)
  }

  private written(write: Access, value: number): void {
    const known = this.all.before(write.start)
    // A row's number comes from the database, which knows nothing of the cache.
    if (!isRow(this.key) && value <= known)
      this.report('write-lost', write, `${known} was acknowledged before`)
    for (const [client, floor] of this.own)
      if ((floor.latest?.at ?? 0) < write.at - WINDOW_MS) this.own.delete(client)
    const own = this.own.get(write.client) ?? new Floor()
    this.own.set(write.client, own)
    for (const floor of [this.all, own]) this.raise(floor, write, value)
  }

  private read(read: Access, value: number, bound: number): void {
    const age = read.start - (this.all.outdatedAt(value) ?? read.start)
    const own = this.own.get(read.client)?.before(read.start) ?? 0
    if (bound > 0) this.stalestMs = Math.max(this.stalestMs, age)
    if (age > bound) {
      const kind = isRow(this.key) ? 'stale-row' : bound > 0 ? 'past-max-stale' : 'stale-read'
      this.report(kind, read, `out of date for ${age.toFixed(1)} ms, where ${bound} ms is allowed`)
    } else if (value < own) {
      this.report('missed-own-write', read, `it had written ${own}`)
    }
    // A load may see a row before its writer has told the cache.
    if (bound === 0 && !isRow(this.key)) this.raise(this.all, read, value)
  }

  /** The lost primary's last answers can arrive after the loss is known. */
  private raise(floor: Floor, { start, at }: Access, value: number): void {
    const step = { start, at, value }
    for (const loss of this.losses)
      if (mayBeLost(step, loss)) step.value = Math.min(step.value, loss.kept[this.key] as number)
    floor.raise(step)
  }

  private report(kind: ViolationKind, { client, kind: call, value, start }: Access, why: string): void {
    this.findings.add(kind, start, `${client}: a ${call} of ${this.key} gave ${value}; ${why}`)
  }
}
