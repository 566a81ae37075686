import { describe, expect, test } from 'vitest'
import { HeavyKeeper } from '../../src/detect/heavy-keeper.ts'
import { TopMembers } from '../../src/detect/members.ts'
import { Meter } from '../../src/detect/meter.ts'
import { Sampler } from '../../src/detect/sampler.ts'
import { manualClock, seededRandom } from '../support/clock.ts'
import { skewed, Tally } from '../support/tally.ts'

describe.each([1, 2, 3])('seed %i', (seed) => {
  test('the sketch never counts too many, and is within 2% for the top keys', () => {
    const random = seededRandom(seed)
    const sketch = new HeavyKeeper(1024, random)
    const exact = new Tally()
    let over = 0
    for (let n = 0; n < 100_000; n++) {
      const key = skewed(random)
      if (sketch.add(key) > exact.add(key)) over++
    }
    expect(over).toBe(0)
    for (const [key, count] of exact.top(10)) expect(sketch.add(key)).toBeGreaterThan(0.98 * count)
    const [[key, count]] = exact.top(1)
    sketch.age()
    expect(sketch.add(key) / count).toBeCloseTo(0.5, 1)
  })

  test.each([1000, 50_000, 1e6])('at %i a second, samples are few and their weights add up', (perSecond) => {
    const clock = manualClock()
    const sampler = new Sampler(clock, seededRandom(seed))
    const weights = [0, 0]
    let samples = 0
    for (let n = 0; n < perSecond; n++) {
      clock.jump(1000 / perSecond)
      const weight = sampler.next()
      weights[n % 2] += weight
      if (weight > 0) samples++
    }
    expect(samples / Math.min(perSecond, 4000)).toBeCloseTo(1, 0.6)
    expect((weights[0] + weights[1]) / perSecond).toBeCloseTo(1, 2)
    // A loop over two keys cannot hide either.
    expect(weights[0] / perSecond).toBeCloseTo(0.5, 1)

    for (let tick = 0; tick < 2; tick++) {
      clock.jump(1000)
      sampler.adjust(clock.now())
    }
    sampler.next()
    expect([sampler.next(), sampler.next()]).toEqual([1, 1])
  })

  test('a rate is within 10% of the truth a second after each change', () => {
    const random = seededRandom(seed)
    const meter = new Meter(0)
    let now = 0
    for (const perSecond of [500, 20_000, 1000, 3000]) {
      for (let second = 0; second < 5; second++) {
        for (let ms = 0; ms < 1000; ms++) meter.window.reads += Math.floor(perSecond / 1000 + random())
        now += 1000
        if (second >= 1)
          expect(Math.abs(meter.rates(now).reads - perSecond)).toBeLessThanOrEqual(perSecond / 10)
        meter.roll(now)
      }
    }
    for (let second = 1; second <= 3; second++) meter.roll(now + 1000 * second)
    expect(meter.rates(now + 3000).reads).toBeLessThan(30)
  })

  test('the top member is found, and no share is too high', () => {
    const random = seededRandom(seed)
    const members = new TopMembers()
    const exact = new Tally()
    for (let n = 0; n < 20_000; n++) {
      const member = skewed(random, 1000)
      members.add(member)
      exact.add(member)
    }
    expect(members.top(1)[0].member).toBe(exact.top(1)[0][0])
    for (const { member, share } of members.top(100))
      expect(share).toBeLessThanOrEqual(exact.get(member) / 20_000)
    expect(members.top(100)).toHaveLength(32)
  })
})
