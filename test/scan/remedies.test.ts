import { execFileSync } from 'node:child_process'
import { expect, test } from 'vitest'
import { parse } from 'yaml'
import { remediesFor } from '../../src/inspect/scan/remedies.ts'
import { compileGlob } from '../../src/policy/glob.ts'
import { parseSettings } from '../../src/policy/schema.ts'
import { Names, newLayout } from '../../src/structures/buckets/layout.ts'

const SERVER = 'redis://cache:1'
const big = (key: string, type = 'hash', db = 0) => ({ key, db, type, elements: 5000, bytes: 1e5 })
const commandsFor = (key: string, type?: string) =>
  remediesFor(big(key, type), SERVER).flatMap(({ command }) => command ?? [])

test.each(['cart:{id}', '^top', '“a”', 'a.*$', "it's *", 'a\nb', '商品:[1]😀'])(
  'the policy takes the guard for %j',
  (key) => {
    const [{ match, guard }] = parseSettings({ rules: parse(remediesFor(big(key))[0].rule) }).rules
    expect([key, `${key}x`].map(compileGlob(match))).toEqual([true, false])
    expect(guard.maxElements).toBeLessThan(5000)
  },
)

test('a name that no rule can match gets none', () => {
  expect(['', 'k'.repeat(5000)].map((key) => remediesFor(big(key))[0].rule)).toEqual([undefined, undefined])
})

test('a trim names each end, and leaves the key under the threshold', () => {
  const flags = (type: string) => commandsFor('k', type).flatMap((command) => /--keep.*/.exec(command) ?? [])
  expect(['list', 'zset', 'stream', 'set'].map(flags)).toEqual([
    ['--keep 4000 --end left', '--keep 4000 --end right'],
    ['--keep 4000 --end highest', '--keep 4000 --end lowest'],
    ['--keep 4000'],
    [],
  ])
})

test('no command acts on a part of a structure', () => {
  const { data, changes } = new Names('cart:1').bucket(newLayout('hash', 4, 'ready').current, 3)
  for (const key of [data, changes])
    expect(commandsFor(String(key))).toEqual([`heatsink split ${SERVER} cart:1`])
  expect(commandsFor('app:heatsink:{doc:home}:v1:0')).toEqual([])
  expect(commandsFor('product:heatsink:7')).toHaveLength(2)
})

test.each(['redis://10.0.0.5:1', 'redis://10.0.0.5:1/3'])(
  "a dump's command names the key's db, given %s",
  (REDIS_URL) => {
    for (const db of [0, 2]) {
      const { command } = remediesFor(big('k', 'hash', db)).find(({ kind }) => kind === 'delete')
      const words = execFileSync('sh', ['-c', `echo ${command}`], { env: { ...process.env, REDIS_URL } })
      expect(String(words)).toBe(`heatsink remove redis://10.0.0.5:1/${db} k\n`)
    }
  },
)
