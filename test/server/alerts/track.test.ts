import fc from 'fast-check'
import { expect, test } from 'vitest'
import { DEFAULT_SETTINGS } from '../../../src/server/alerts/defaults.ts'
import { checkOf, holds, type Reference } from '../../../src/server/alerts/judge.ts'
import { absent, ofKey, type Reading } from '../../../src/server/alerts/readings.ts'
import { advance, NO_TRACK } from '../../../src/server/alerts/track.ts'
import { RateWindow } from '../../../src/server/alerts/window.ts'
import { hot } from './stage.ts'

const settings = DEFAULT_SETTINGS
const UNKNOWN: Reference = { previous: null, usual: null }
const checks = settings.conditions.filter(({ on }) => on === 'key').map((one) => checkOf(one, settings))
const at = (perSec: number, more = {}) => ofKey(hot('k', perSec, more), false)
const blind = absent(at(0), true)
const times = <T>(count: number, value: T): T[] => new Array(count).fill(value)

/** The track after each second. */
function run(readings: Reading[], reference = (_second: number): Reference => UNKNOWN) {
  let track = NO_TRACK
  return readings.map((reading, second) => {
    track = advance(track, { reading, reference: reference(second), checks, settings, elapsedMs: 1000 })
    return track
  })
}
const severities = (readings: Reading[]) => run(readings).map(({ severity }) => severity)
const course = (readings: Reading[]) => severities(readings).filter((each, i, all) => each !== all[i - 1])

test.each<[string, Reading, Partial<Reference>, string[]]>([
  ['20,000/s', at(20_000), {}, []],
  ['20,001/s', at(20_001), {}, ['High rate']],
  ['reads and writes together', at(15_000, { writesPerSec: 6000 }), {}, ['High rate']],
  ['up 500%', at(6000), { previous: 1000 }, []],
  ['up more than 500%', at(6100), { previous: 1000 }, ['Surge']],
  ['up from nothing', at(1100), { previous: 0 }, ['Surge']],
  ['up on its history', at(6100), { previous: 6100, usual: 1000 }, ['Surge']],
  ['a rise under the floor', at(900), { previous: 1, usual: 1 }, []],
  ['a tenth of its node', at(2000, { nodeShare: 0.1 }), {}, []],
  ['more than a tenth', at(2000, { nodeShare: 0.11 }), {}, ['Share of node']],
  ['all of a quiet node', at(900, { nodeShare: 1 }), {}, []],
  ['bandwidth', at(100, { bytesPerSec: 11e6 }), {}, ['Bandwidth']],
  ['size', at(1, { valueBytes: 2e6 }), {}, ['Big key']],
])('by default: %s', (_, reading, reference, names) => {
  const holding = checks.filter(({ condition }) =>
    holds(condition, reading, { ...UNKNOWN, ...reference }, false),
  )
  expect(holding.map(({ condition }) => condition.name)).toEqual(names)
})

test.each([
  [9999, {}, 'minor'],
  [10_000, {}, 'warning'],
  [50_000, {}, 'critical'],
  [100_000, {}, 'emergency'],
  [100_000, { absorbed: 0.995 }, 'info'],
  [100_000, { absorbed: 0.9 }, 'emergency'],
  [2_000_000, { absorbed: 0.99 }, 'emergency'],
  [100_000, { failedPerSec: 99_500 }, 'emergency'],
])('%d/s with %o is %s', (perSec, more, severity) => {
  expect(course(times(31, at(perSec, { nodeShare: 0.5, ...more })))).toEqual([null, severity])
})

test('severity follows what lasts, and ignores a spike', () => {
  const [warm, fierce, cached] = [at(25_000), at(120_000), at(120_000, { absorbed: 1 })]
  expect(course([...times(31, warm), ...times(9, fierce), ...times(20, warm)])).toEqual([null, 'warning'])
  const story = [times(31, warm), times(11, fierce), times(31, cached), times(11, fierce), times(301, warm)]
  expect(course(story.flat())).toEqual([null, 'warning', 'emergency', 'info', 'emergency', 'warning'])
})

test('a surge fires although its window catches up, and in time is the new normal', () => {
  const window = new RateWindow()
  const perSec = (second: number) =>
    second < 100 || second === 110 ? 500 : Math.min(4000, 500 * (second - 98))
  const tracks = run(
    Array.from({ length: 800 }, (_, second) => at(perSec(second))),
    (second) => {
      window.record(second * 1000, [['k', perSec(second)]])
      return { previous: window.previous('k', second * 1000), usual: null }
    },
  )
  expect(tracks.findIndex(({ severity }) => severity)).toBe(141)
  expect(tracks.slice(141, 700).every(({ severity }) => severity)).toBe(true)
  expect(tracks.at(-1)).toMatchObject({ severity: null, resolution: 'recovered' })
})

test('missing data is no recovery, and ends an alert only after ten minutes, by that name', () => {
  const tracks = run([...times(31, at(25_000)), ...times(600, blind)])
  expect(tracks.at(-2)?.severity).toBe('warning')
  expect(tracks.at(-1)).toMatchObject({ severity: null, resolution: 'no-data' })
})

const spells = fc
  .array(
    fc.tuple(fc.constantFrom(null, 0, 15_000, 17_000, 21_000, 60_000), fc.integer({ min: 1, max: 45 })),
    { maxLength: 14 },
  )
  .map((all) => all.flatMap(([perSec, count]) => times(count, perSec)))

test('an alert starts when 30 s were over the threshold, and ends when 30 s were well under it', () => {
  fc.assert(
    fc.property(spells, (series) => {
      const firing = severities(series.map((perSec) => (perSec === null ? blind : at(perSec)))).map(Boolean)
      for (const [second, is] of firing.entries()) {
        const last = (count: number) => series.slice(0, second + 1).slice(-count)
        const over = (perSec: number | null) => perSec !== null && perSec > 20_000
        const calm = second >= 29 && last(30).every((perSec) => perSec !== null && perSec <= 16_000)
        if (second >= 30 && last(31).every(over)) expect(is).toBe(true)
        if (firing[second - 1]) expect(is).toBe(!calm)
        else if (is) {
          const seen = last(second + 1).filter((perSec) => perSec !== null)
          expect(seen.slice(-31).filter(over)).toHaveLength(31)
        }
      }
    }),
    { seed: 8, numRuns: 200 },
  )
})

test('a key that wavers around a threshold or a step changes nothing', () => {
  const wavering = fc
    .constantFrom(20_000, 50_000, 100_000)
    .chain((level) =>
      fc.tuple(
        fc.constant(level),
        fc.array(fc.double({ min: 0.81, max: 1.2, noNaN: true }), { minLength: 400, maxLength: 400 }),
      ),
    )
  fc.assert(
    fc.property(wavering, ([level, factors]) => {
      expect(course([...times(31, 1.1), ...factors].map((factor) => at(level * factor)))).toHaveLength(2)
    }),
    { seed: 8, numRuns: 30 },
  )
})

test('a track carries on the same after being stored', () => {
  fc.assert(
    fc.property(spells, (series) => {
      const readings = series.map((perSec) => (perSec === null ? blind : at(perSec)))
      for (const track of run(readings, () => ({ previous: 100, usual: null })))
        expect(JSON.parse(JSON.stringify(track))).toEqual(track)
    }),
    { seed: 8, numRuns: 20 },
  )
})
