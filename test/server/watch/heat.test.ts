import { expect, test, vi } from 'vitest'
import { judgeHeat } from '../../../src/server/watch/heat.ts'
import { hot } from '../alerts/stage.ts'
import { serve } from '../support.ts'

const leading = (key: string, perSec: number, more = {}) =>
  hot(key, perSec, { kind: 'read-hot', cache: 'off', nodeShare: 0.5, ...more })

test('doctor names the hot keys that still reach Redis, once each', () => {
  const keys = [
    leading('cached', 90_000, { absorbed: 0.999 }),
    leading('limited', 90_000, { failedPerSec: 89_900 }),
    leading('one of many', 5000, { nodeShare: 0.01 }),
    leading('session:*', 2000, { hidden: true }),
    leading('product:42', 4000),
  ]
  const [first, second, ...rest] = judgeHeat(keys, [])
  expect(first).toMatchObject({
    summary: 'product:42 is a hot key',
    rule: 'rules:\n  - { match: "product:42", maxStale: 1s }',
  })
  expect(second).toMatchObject({ key: 'session:*', hidden: true, rule: undefined })
  expect(rest).toEqual([])
  expect(judgeHeat(keys, [{ ...first, node: 'redis:1' }])).toEqual([second])
})

test('such a finding is shown, but makes no second alert for its key', async () => {
  const { parts } = await serve()
  vi.spyOn(parts.fleet, 'view').mockReturnValue({ keys: [leading('product:42', 4000)] } as never)
  expect((await parts.watch.checkup('prod')).verdict).toBe('product:42 is a hot key.')
  expect(await parts.watch.findings('prod')).toEqual([])
})
