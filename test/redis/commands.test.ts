import { expect, test } from 'vitest'
import { commandSpec, keysOf, SHAREABLE_READS } from '../../src/redis/commands.ts'
import { isDenied, isUnknownCommand } from '../../src/redis/errors.ts'
import { bytesOf, itemsOf } from '../../src/redis/size.ts'
import { serverForFile } from '../support/attached.ts'
import { isRedis6 } from '../support/version.ts'

const server = await serverForFile()
const flagsByName = new Map((await server.call('command')).map(([name, , flags]) => [name, flags]))

test('whatever the server calls a write evicts, and whatever is shared is read-only', () => {
  const harmless = (name) => ['read', 'none', 'transaction'].includes(commandSpec(name).effect)
  expect([...flagsByName].filter(([name, flags]) => flags.includes('write') && harmless(name))).toEqual([])
  expect(SHAREABLE_READS.filter((name) => !flagsByName.get(name).includes('readonly'))).toEqual([])
})

test.each(
  [
    'SET a 1',
    'mset a 1 b 2',
    'del a b',
    'rename a b',
    'copy a b',
    'smove a b m',
    'lmove a b left right',
    'blpop a b 0',
    'bitop and a b c',
    'eval script 2 a b c',
    'fcall name 1 a b',
    'zunionstore a 2 b c',
    'zrangestore a b 0 1',
    'lmpop 2 a b left',
    'bzmpop 0 2 a b min',
    'sort a limit 0 1 store b',
    'georadius a 0 0 1 km store b',
    'georadiusbymember a m 1 km storedist b',
    'geosearchstore a b frommember m byradius 1 km',
    'xreadgroup group g c streams a b > >',
    'pfmerge a b',
  ].filter((line) => !(isRedis6 && /^(fcall|lmpop|bzmpop)/.test(line))),
)('the keys of %s agree with COMMAND GETKEYS', async (line) => {
  const [name, ...args] = line.split(' ')
  const expected = await server.call('command', 'getkeys', name, ...args)
  expect(keysOf(commandSpec(name), args).sort()).toEqual(expected.sort())
})

test('an unknown command may change any argument, and a wild key count names no keys', () => {
  for (const name of ['my.command', 'constructor', 'xgroup'])
    expect(keysOf(commandSpec(name), ['a', 'b'])).toEqual(['a', 'b'])
  expect(keysOf(commandSpec('eval'), ['return 1', '99999999999', 'a'])).toEqual([])
})

test('refusals are told apart from other errors', async () => {
  const classify = (...command) => server.call(...command).catch((e) => [isUnknownCommand(e), isDenied(e)])
  expect(await classify('nothing')).toEqual([true, true])
  expect(await classify('client', 'nothing')).toEqual([true, true])
  expect(await classify('auth', 'nobody', 'wrong')).toEqual([false, true])
  expect(await classify('get')).toEqual([false, false])
})

test('replies are sized in bytes and items', () => {
  const replies = [null, 'é', Buffer.alloc(3), ['ab', ['c', null]], { ab: 'c' }]
  expect(replies.map(bytesOf)).toEqual([0, 2, 3, 3, 3])
  expect(replies.map(itemsOf)).toEqual([0, 0, 0, 2, 2])
})
