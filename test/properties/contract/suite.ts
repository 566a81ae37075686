import fc from 'fast-check'
import { expect, it, onTestFinished } from 'vitest'
import type { PolicyInput } from '../../../src/policy/input.ts'
import { skippingClock } from '../../support/skipping-clock.ts'
import { play } from './program.ts'
import { backwards, race, races } from './race.ts'
import type { Stage, Tracking } from './stage.ts'
import { programs } from './steps.ts'
import type { Driver, Protected, Subject } from './subject.ts'

const MAX_STALE_MS = 10_000
const SHARING: PolicyInput = { rules: [{ match: '*', pin: true }] }
const CACHING: PolicyInput = { rules: [{ match: '*', pin: true, maxStale: `${MAX_STALE_MS}ms` }] }

/** For a longer or a different search: `PROPERTY_RUNS=200 PROPERTY_SEED=7 npx vitest run test/properties`. */
const RUNS = Number(process.env.PROPERTY_RUNS ?? 6)
const SEED = Number(process.env.PROPERTY_SEED ?? 1)
const TIMEOUT_MS = 60_000 + RUNS * 1000
/** Shrinking stops in time to report what it has. A run that hangs is a failure. */
const SHRINKING = { interruptAfterTimeLimit: TIMEOUT_MS / 4, markInterruptAsFailure: true }

interface Run extends Protected {
  bare: Driver
  clock: ReturnType<typeof skippingClock>
}

/** Holds one front door to promises 1 to 3. Subjects with different `variant` numbers get different programs. */
export function contract(subject: Subject, stageOf: () => Stage, variant: number): void {
  const test = (name: string, body: () => Promise<void>) => it(name, body, TIMEOUT_MS)
  const { keyPrefix } = subject

  /**
   * Checks a property with Heatsink started afresh for each run. The body returns how often it saw what it is
   * about. How much is shared depends on timing, so the search goes on until each of those has been seen.
   */
  async function check<T>(
    inputs: fc.Arbitrary<T>,
    [policy, tracking]: [PolicyInput, Tracking],
    body: (input: T, run: Run) => Promise<Record<string, number>>,
  ) {
    const connection = await subject.connect(stageOf().target(tracking))
    onTestFinished(connection.close)
    const evidence: Record<string, number> = {}
    const property = fc.asyncProperty(inputs, async (input) => {
      const clock = skippingClock()
      const attached = await connection.protect(policy, clock)
      try {
        const counts = await body(input, { ...attached, bare: connection.bare, clock })
        for (const [name, count] of Object.entries(counts)) evidence[name] = (evidence[name] ?? 0) + count
      } finally {
        await attached.close()
      }
    })
    const missing = () => Object.keys(evidence).filter((name) => evidence[name] === 0)
    for (let round = 0; round === 0 || (round < 10 && missing().length > 0); round++) {
      const seed = SEED * 100_000 + variant * 1000 + (policy === SHARING ? 0 : tracking === 'on' ? 100 : 200)
      await fc.assert(property, { seed: seed + round, numRuns: RUNS, ...SHRINKING })
    }
    expect(missing()).toEqual([])
  }

  const matchesBare = (policy: PolicyInput, tracking: Tracking, proof: 'sharedReads' | 'cachedReads') =>
    check(
      programs(stageOf().clustered),
      [policy, tracking],
      async (steps, { bare, driver, totals, clock }) => {
        const saved = () => totals().sharedReads + totals().cachedReads
        const outwait = () => clock.skip(policy === SHARING ? 0 : MAX_STALE_MS)
        const expected = await play(steps, stageOf(), subject, { driver: bare, saved: () => 0, outwait() {} })
        expect(await play(steps, stageOf(), subject, { driver, saved, outwait })).toEqual(expected)
        return { [proof]: totals()[proof] }
      },
    )

  test('with no rule, answers as the bare client does', () => matchesBare(SHARING, 'on', 'sharedReads'))

  test("with no rule, shows another client's writes at once and in order", () =>
    check(races, [SHARING, 'on'], async (moves, { driver, clock, totals }) => {
      const stage = stageOf()
      await stage.everywhere('config', 'resetstat')
      const sightings = await race(moves, { stage, driver, keyPrefix, clock, maxStale: 0, interleave: true })
      expect(sightings.filter(({ value, current }) => value < current)).toEqual([])
      expect(backwards(sightings)).toEqual([])
      // The first EXEC only finds out whether MULTI is allowed.
      const transactions = Math.max((await stage.calls('exec')) - 1, 0)
      return { shared: totals().sharedReads, mgets: await stage.calls('mget'), transactions }
    }))

  for (const tracking of ['on', 'denied'] as const) {
    test(`with maxStale and tracking ${tracking}, reads its own writes and nothing expired`, () =>
      matchesBare(CACHING, tracking, 'cachedReads'))

    test(`with maxStale and tracking ${tracking}, keeps the bound`, () =>
      check(races, [CACHING, tracking], async (moves, { driver, clock, totals }) => {
        const options = { stage: stageOf(), driver, keyPrefix, clock, maxStale: MAX_STALE_MS }
        const sightings = await race(moves, { ...options, interleave: false })
        expect(sightings.filter(({ value, oldestAllowed }) => value < oldestAllowed)).toEqual([])
        const stale = sightings.filter(({ value, current }) => value < current).length
        return { cached: totals().cachedReads, ...(tracking === 'denied' && { stale }) }
      }))
  }
}
