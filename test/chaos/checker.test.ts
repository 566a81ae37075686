import { describe, expect, it } from 'vitest'
import { Checker } from '../../chaos/check/checker.ts'
import { Findings } from '../../chaos/check/findings.ts'
import { judgeMemory } from '../../chaos/check/memory.ts'
import { Merge } from '../../chaos/check/merge.ts'
import { firstValueOf, MAX_STALE_MS } from '../../chaos/keys.ts'

function kindsIn(...entries) {
  const findings = new Findings()
  const checker = new Checker(findings)
  for (const entry of entries.flat().sort((a, b) => a.at - b.at)) checker.see(entry)
  return findings.list().map(({ kind }) => kind)
}

const call = (start, fields) => ({ type: 'operation', client: 'a', start, at: start + 1, ...fields })
const access =
  (kind) =>
  (start, key, n, more = {}) =>
    call(start, { kind, key, value: firstValueOf(key) + n, ...more })
const [read, write] = [access('read'), access('write')]
const change = (start, made, more) => [
  { type: 'begin', at: start, change: { round: 0, ...made } },
  call(start, { round: 0, ...made, ...more }),
]
const add = (start, more = {}) => change(start, { kind: 'add', of: 'counter', units: 1 }, more)
const total = (start, value) => call(start, { kind: 'total', round: 0, of: 'counter', value })
const take = (start, order, won) => change(start, { kind: 'take', order, units: 1 }, { value: Number(won) })
const disturbed = { type: 'disturbance', at: 0, on: true }

const loss = (found) => ({
  type: 'loss',
  cutAt: 100,
  at: 200,
  round: 0,
  kept: {},
  writes: 0,
  units: { counter: 0, tally: 0 },
  orders: [],
  forgottenUnits: 0,
  stockDiffered: false,
  ...found,
})

function audit(added, orders, more = {}) {
  const ledger = Object.fromEntries(orders.map((order) => [order, { units: 1, released: false }]))
  const reported = { added, sold: orders.length, remaining: Math.max(0, added - orders.length) }
  const stock = { added, ledger, reported, soldTheRest: true, soldMore: false, ...more }
  return { type: 'audit', at: 1000, round: 0, totals: { counter: 0, tally: 0 }, stock }
}

describe('reads', () => {
  const other = { client: 'b' }

  it('may miss a write that they overlap, but not one that any read has seen', () => {
    const slow = write(10, 'plain:0', 1, { at: 50 })
    expect(kindsIn(slow, read(20, 'plain:0', 0), read(30, 'plain:0', 1))).toEqual([])
    expect(kindsIn(slow, read(20, 'plain:0', 1), read(30, 'plain:0', 0))).toEqual(['stale-read'])
  })

  it('may be as old as maxStale, unless they are exact or follow an own write', () => {
    const written = write(9, 'copied:0', 1)
    expect(kindsIn(written, read(10 + MAX_STALE_MS, 'copied:0', 0, other))).toEqual([])
    expect(kindsIn(written, read(11 + MAX_STALE_MS, 'copied:0', 0, other))).toEqual(['past-max-stale'])
    expect(kindsIn(written, read(11, 'copied:0', 0, { ...other, exact: true }))).toEqual(['stale-read'])
    expect(kindsIn(written, read(11, 'copied:0', 0))).toEqual(['missed-own-write'])
  })

  it('are still judged after their key has been quiet for long', () => {
    const writes = [1, 2, 3].map((n) => write(n * 100_000, 'plain:0', n))
    expect(kindsIn(writes, read(900_000, 'plain:0', 2))).toEqual(['stale-read'])
  })

  it('may fail only during a fault, and never with a bug', () => {
    const failed = (errorCode) => read(10, 'plain:0', 0, { error: 'no', errorCode })
    expect(kindsIn(disturbed, failed('Error'))).toEqual([])
    expect(kindsIn(failed('Error'))).toEqual(['failed-in-calm'])
    expect(kindsIn(disturbed, failed('TypeError'))).toEqual(['wrong-error'])
  })
})

describe('a failover excuses', () => {
  const keptOne = loss({ kept: { 'plain:0': firstValueOf('plain:0') + 1 } })
  const written = [write(110, 'plain:0', 1), write(120, 'plain:0', 2), write(130, 'plain:1', 1)]

  it('the writes that the replica lacked, and no others', () => {
    expect(kindsIn(written, keptOne, read(300, 'plain:0', 1), write(310, 'plain:0', 2))).toEqual([])
    expect(kindsIn(written, keptOne, read(300, 'plain:0', 0))).toEqual(['stale-read'])
    expect(kindsIn(written, keptOne, read(300, 'plain:1', 0))).toEqual(['stale-read'])
    expect(kindsIn(written, loss({}), write(300, 'plain:0', 2))).toEqual(['write-lost'])
  })

  it('no answer before it, and no write after it', () => {
    expect(kindsIn(written, read(150, 'plain:0', 1), keptOne)).toEqual(['stale-read'])
    const later = [write(300, 'plain:0', 2), read(310, 'plain:0', 1)]
    expect(kindsIn(written, keptOne, later)).toEqual(['stale-read'])
  })

  it("the lost primary's answers that arrive late", () => {
    const late = read(190, 'plain:0', 2, { at: 250 })
    expect(kindsIn(written, keptOne, late, read(300, 'plain:0', 1))).toEqual([])
  })

  it('as many units as the replica lacked', () => {
    const history = [add(110), add(120), add(130), loss({ units: { counter: 2, tally: 0 } })]
    expect(kindsIn(...history, total(300, 1))).toEqual([])
    expect(kindsIn(...history, total(300, 0))).toEqual(['total-too-low'])
  })

  it('the orders and the moved units that the replica lacked', () => {
    const won = [...take(110, 'x', true), ...take(120, 'y', true)]
    expect(kindsIn(won, loss({ orders: ['y'] }), audit(2, ['x']))).toEqual([])
    expect(kindsIn(won, loss({ orders: ['y'] }), audit(2, []))).toEqual(['order-not-held'])
    expect(kindsIn(won, loss({ forgottenUnits: 1 }), audit(1, ['x', 'y']))).toEqual([])
    expect(kindsIn(won, loss({ stockDiffered: true }), audit(1, ['x', 'y']))).toEqual(['oversold'])
  })
})

describe('totals', () => {
  it('may or may not hold an increment whose outcome is unknown', () => {
    const history = [disturbed, ...add(10, { error: 'Connection is closed.' }), ...add(20, { error: 'OOM' })]
    expect(kindsIn(history, total(30, 0), total(40, 1))).toEqual([])
    expect(kindsIn(history, total(30, 2))).toEqual(['total-too-high'])
  })

  it('hold a stock to its ledger', () => {
    const [won, refused] = [take(10, 'x', true), take(20, 'y', false)]
    expect(kindsIn(won, refused, audit(1, ['x']))).toEqual([])
    expect(kindsIn(won, refused, audit(2, ['x']))).toEqual(['refused-with-stock'])
    expect(kindsIn(won, audit(2, ['x', 'y']))).toEqual(['order-not-made'])
    expect(kindsIn(won, audit(1, ['x'], { soldMore: true }))).toEqual(['oversold'])
    expect(kindsIn(won, audit(1, ['x'], { reported: { added: 1, sold: 0 } }))).toEqual(['stock-totals'])
  })
})

it('holds entries back until every process has passed them', () => {
  const times = []
  const merge = new Merge(({ at }) => times.push(at))
  const [quick, paused] = [merge.open(0), merge.open(0)]
  for (const at of [1, 5, 9]) quick.add({ at })
  paused.add({ at: 3 })
  merge.flush()
  expect(times).toEqual([1])
  paused.close()
  merge.flush()
  expect(times).toEqual([1, 3, 5])
})

it('tells a slow leak from warming up and from spikes', () => {
  const isFlat = (megabytes, length = 60) => {
    const sample = (n) => ({ name: 'app', pid: 1, at: n * 20_000, retained: megabytes(n) * 2 ** 20, rss: 0 })
    return judgeMemory(Array.from({ length }, (_, n) => sample(n)))[0].flat
  }
  expect(isFlat((n) => Math.min(n, 12) + (n % 5 === 4 ? 30 : 0))).toBe(true)
  expect(isFlat((n) => 20 + n / 10)).toBe(false)
  expect(isFlat(() => 20, 3)).toBe(null)
})
