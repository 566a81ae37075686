import { setImmediate as turn } from 'node:timers/promises'
import { setFlagsFromString } from 'node:v8'
import { runInNewContext } from 'node:vm'
import { expect, test } from 'vitest'
import { Handles } from '../../src/structures/shared/handles.ts'

setFlagsFromString('--expose-gc')
const collect = runInNewContext('gc')

test('an idle handle is freed, unless the application still holds it', async () => {
  let [now, made] = [0, 0]
  const handles = new Handles<{ serial: number }>(10, { now: () => now, every: () => () => {} })
  const open = (name: string) => handles.open(name, [], () => ({ serial: made++ }))
  const held = open('held')
  open('idle')
  await turn().then(collect)
  expect(open('idle').serial).toBe(1)
  now += 60_000
  open('new')
  await turn().then(collect)
  expect(open('held')).toBe(held)
  expect([open('new').serial, open('idle').serial]).toEqual([2, 3])
})
