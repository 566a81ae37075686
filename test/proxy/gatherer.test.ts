import { setImmediate as turn } from 'node:timers/promises'
import { afterEach, beforeEach, expect, it, vi } from 'vitest'
import { Gatherer } from '../../src/proxy/upstream/gatherer.ts'

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }))
afterEach(() => void vi.useRealTimers())

/** Reads wait, after one round trip of this length, and with so many batches unanswered. */
async function gathering(roundTripMs: number, unanswered: number, bytes = 10) {
  const gatherer = new Gatherer({ now: () => 0, every: () => () => {} })
  gatherer.answered(gatherer.sent() - roundTripMs, bytes)
  for (let n = 0; n < unanswered; n++) gatherer.sent()
  const send = vi.fn()
  gatherer.schedule(send)
  await turn()
  return { gatherer, send }
}

it.each([
  ['nothing is unanswered', 0.1, 0],
  ['Redis is far away', 2, 1],
])('sends at the end of the turn when %s', async (_, roundTripMs, unanswered) => {
  expect((await gathering(roundTripMs, unanswered)).send).toHaveBeenCalledOnce()
})

it.each([
  ['a nearby Redis answers', (gatherer: Gatherer) => gatherer.answered(0, 10)],
  ['a millisecond has passed', () => vi.advanceTimersByTime(1)],
])('otherwise sends once, when %s', async (_, happen) => {
  const { gatherer, send } = await gathering(0.1, 2)
  await turn()
  expect(send).not.toHaveBeenCalled()
  happen(gatherer)
  await turn()
  expect(send).toHaveBeenCalledOnce()
  gatherer.answered(0, 10)
  vi.runAllTimers()
  await turn()
  expect(send).toHaveBeenCalledOnce()
})

it('waits for every large reply that is under way, however far Redis is', async () => {
  const { gatherer, send } = await gathering(20, 2, 1e6)
  gatherer.answered(0, 1e6)
  vi.advanceTimersByTime(9)
  await turn()
  expect(send).not.toHaveBeenCalled()
  gatherer.answered(0, 1e6)
  await turn()
  expect(send).toHaveBeenCalledOnce()
})
