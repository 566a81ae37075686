import type { Audit, Entry, Loss, Operation, Served, Summed } from '../history.ts'
import { isRow } from '../keys.ts'
import type { Findings } from './findings.ts'
import { WINDOW_MS } from './floor.ts'
import { Register } from './register.ts'
import { Sale } from './sale.ts'
import { Total } from './total.ts'

/** Redis keeps expiry in whole milliseconds, and so does the wall clock that it is compared with. */
const TTL_SLACK_MS = 3
/** No fault of a run is a reason for these: they are bugs, or claims that data is damaged. */
const NEVER_DUE =
  /^((Type|Range|Reference|Syntax)Error|BUCKET_LOST|LAYOUT_CONFLICT|BAD_VALUE|INVALID_ARGUMENT|CLOSED)$/

export interface Figures {
  operations: number
  /** During a fault. */
  failed: number
  byKind: Record<string, number>
  /** By client library. */
  served: Record<string, Served>
  stalestMs: number
  /** Unawaited calls that changed places while the client library was sending commands again. */
  reorderedByRetries: number
  lostByRedis: {
    failovers: number
    writes: number
    invalidatedRows: number
    units: number
    orders: number
    oversoldUnits: number
    refusals: number
  }
}

type Round = Record<Summed, Total> & { sale: Sale }

/** Judges a history that arrives in the order of `at`. It keeps the last minute of it, and the open rounds. */
export class Checker {
  readonly figures: Figures = {
    operations: 0,
    failed: 0,
    byKind: {},
    served: {},
    stalestMs: 0,
    reorderedByRetries: 0,
    lostByRedis: {
      failovers: 0,
      writes: 0,
      invalidatedRows: 0,
      units: 0,
      orders: 0,
      oversoldUnits: 0,
      refusals: 0,
    },
  }
  private readonly findings: Findings
  private readonly registers = new Map<string, Register>()
  private readonly rounds = new Map<number, Round>()
  private calmSince = 0

  constructor(findings: Findings) {
    this.findings = findings
  }

  see(entry: Entry): void {
    if (entry.type === 'operation') this.operation(entry)
    else if (entry.type === 'disturbance') this.calmSince = entry.on ? Number.POSITIVE_INFINITY : entry.at
    else if (entry.type === 'loss') this.loss(entry)
    else if (entry.type === 'audit') this.audit(entry)
    else if (entry.type === 'beat') entry.served && this.served(entry.client, entry.served)
    else if (entry.change.kind === 'add')
      this.round(entry.change.round)[entry.change.of].begin(entry.change.units)
    else this.round(entry.change.round).sale.begin(entry.change, entry.at)
  }

  private operation(call: Operation): void {
    const { figures, findings } = this
    const { kind, client, start, error, value = Number.NaN } = call
    const inCalm = start > this.calmSince
    figures.operations++
    figures.byKind[kind] = (figures.byKind[kind] ?? 0) + 1
    if (call.at - start > WINDOW_MS)
      findings.add('no-recovery', start, `${client}: a ${kind} took over a minute`)

    if (call.kind === 'add') this.round(call.round)[call.of].end(call, call.units)
    else if ('order' in call) this.round(call.round).sale.end(call)

    if (error !== undefined) {
      const detail = `${client}: a ${kind} failed with ${error}`
      if (NEVER_DUE.test(call.errorCode ?? '')) findings.add('wrong-error', start, detail)
      else if (inCalm) findings.add('failed-in-calm', start, detail)
      else figures.failed++
    } else if (call.kind === 'read' || call.kind === 'write') {
      const register = this.register(call.key)
      register.see(call, value)
      figures.stalestMs = Math.max(figures.stalestMs, register.stalestMs)
    } else if (call.kind === 'total') {
      this.round(call.round)[call.of].read(start, value)
    } else if (call.kind === 'read-expiring' && value > TTL_SLACK_MS) {
      findings.add('past-ttl', start, `${client}: ${call.key} had expired ${value} ms before it was read`)
    } else if (call.kind === 'read-then-write' || call.kind === 'write-then-read') {
      if (call.kind === 'read-then-write' ? value < 0 : value >= 0) return
      if (inCalm) findings.add('out-of-order', start, `${client}: a ${kind} of ${call.key} ran the other way`)
      else figures.reorderedByRetries++
    }
  }

  private loss(loss: Loss): void {
    const round = this.round(loss.round)
    const keys = Object.keys(loss.kept)
    for (const key of keys) this.register(key).lose(loss)
    round.counter.lose(loss.units.counter)
    round.tally.lose(loss.units.tally)
    round.sale.lose(loss)
    const lost = this.figures.lostByRedis
    if (keys.length + loss.units.counter + loss.units.tally > 0 || loss.stockDiffered) lost.failovers++
    lost.writes += loss.writes
    lost.invalidatedRows += keys.filter(isRow).length
    lost.units += loss.units.counter + loss.units.tally
    lost.orders += loss.orders.length
  }

  private audit(audit: Audit): void {
    const { counter, tally, sale } = this.round(audit.round)
    this.rounds.delete(audit.round)
    counter.read(audit.at, audit.totals.counter)
    tally.read(audit.at, audit.totals.tally)
    const { oversoldUnits, refusals } = sale.audit(audit)
    this.figures.lostByRedis.oversoldUnits += oversoldUnits
    this.figures.lostByRedis.refusals += refusals
  }

  private served(client: string, more: Served): void {
    const served = this.figures.served[client] ?? { sharedReads: 0, cachedReads: 0, copyReads: 0 }
    this.figures.served[client] = served
    for (const name of Object.keys(served) as (keyof Served)[]) served[name] += more[name]
  }

  private register(key: string): Register {
    const register = this.registers.get(key) ?? new Register(key, this.findings)
    this.registers.set(key, register)
    return register
  }

  private round(number: number): Round {
    const round = this.rounds.get(number) ?? {
      counter: new Total(`the counter of round ${number}`, this.findings),
      tally: new Total(`the proxy's tally of round ${number}`, this.findings),
      sale: new Sale(this.findings),
    }
    this.rounds.set(number, round)
    return round
  }
}
