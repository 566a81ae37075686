import fc from 'fast-check'
import type { Call } from './subject.ts'

/** Two slots, on different nodes of a cluster. */
export const TAGS = ['{a}', '{b}']

const WRITES = {
  string: ['set K V', 'set K V', 'append K V', 'incr K', 'getdel K', 'mset K V O V', 'script K V'],
  hash: ['hset K V V', 'hdel K V', 'hincrby K V 1'],
  list: ['rpush K V', 'lpop K', 'lset K 0 V'],
  set: ['sadd K V', 'srem K V', 'sunionstore K K O'],
  zset: ['zadd K V V', 'zincrby K 1 V', 'zrem K V'],
  any: [
    'del K',
    'unlink O K',
    'rename O K',
    'copy O K replace',
    'pexpire K 0',
    'expire K 9000',
    'eval E 1 K',
  ],
}
const READS = {
  string: ['get K', 'get K', 'get K', 'get K', 'strlen K', 'getrange K 0 V', 'mget K O', 'mget O K K'],
  hash: ['hgetall K', 'hgetall K', 'hget K V', 'hmget K 1 V', 'hkeys K', 'hlen K'],
  list: ['lrange K 0 -1', 'lrange K 0 V', 'llen K', 'lindex K V'],
  set: ['smembers K', 'sismember K V', 'scard K', 'sunion K O'],
  zset: ['zrange K 0 -1', 'zrange K 0 -1 withscores', 'zscore K V', 'zrank K V', 'zmscore K 1 V'],
  any: ['type K', 'exists K O', 'get K'],
}
type Type = keyof typeof READS

const TYPES: Record<string, Type> = { s: 'string', t: 'string', h: 'hash', l: 'list', u: 'set', z: 'zset' }
const NAMES = Object.keys(TYPES)
export const KEYS = TAGS.flatMap((tag) => NAMES.map((name) => tag + name))

/** What each key holds at the start. Set members are integers, which Redis keeps in order. */
export function firstValue(key: string): [name: string, key: string, ...args: string[]] {
  const values = { hash: 'hset 1 1 2 2', list: 'rpush 1 2', set: 'sadd 1 2', zset: 'zadd 1 1 2 2' }
  const [name, ...args] = (values[TYPES[key.at(-1)]] ?? 'set 7').split(' ')
  return [name, key, ...args]
}

export type Step =
  | { kind: 'call'; call: Call }
  | { kind: 'reads'; calls: Call[]; rounds: number }
  | { kind: 'pipeline' | 'transaction' | 'inline-multi'; calls: Call[] }
  | { kind: 'watch'; key: string; reads: Call[]; outside: Call | null; commit: boolean }
  | { kind: 'whole'; call: Call }
  | { kind: 'outside'; call: Call }
  | { kind: 'expire'; read: Call }
  | { kind: 'await' | 'pause' | 'hold' }

const weighted = <T>(...choices: [number, fc.Arbitrary<T>][]) =>
  fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })))
const some = <T>(item: fc.Arbitrary<T>, maxLength: number) => fc.array(item, { minLength: 1, maxLength })

/** Mostly a command for the key's first type, and sometimes one that changes it or meets WRONGTYPE. */
function callOf(table: Record<Type, string[]>, tag: string, name: string): fc.Arbitrary<Call> {
  return fc
    .record({
      text: weighted(
        [6, fc.constantFrom(...table[TYPES[name]])],
        [2, fc.constantFrom(...table.any)],
        [1, fc.constantFrom(...Object.values(table).flat())],
      ),
      other: fc.constantFrom('s', 't', ...NAMES),
      value: fc.constantFrom('1', '2', '3'),
      binary: fc.constantFrom(false, false, true),
      style: fc.constantFrom<Call['style']>('method', 'method', 'method', 'callback', 'generic'),
    })
    .map(({ text, other, value, binary, style }) => {
      const words = { K: tag + name, O: tag + other, V: value, E: "return redis.call('del', KEYS[1])" }
      const [command, ...args] = text.split(' ').map((word) => words[word] ?? word)
      return { name: command, args, binary, style }
    })
}

/** GETs that merge into an MGET just after one key has vanished or changed type, and just before it changes again. */
const retyping: fc.Arbitrary<Step[]> = fc
  .array(fc.constantFrom('del', 'set 4', 'rpush 4'), { minLength: 2, maxLength: 2 })
  .map((changes) => {
    const keys = ['s', 't'].map((name) => TAGS[0] + name)
    const gets: Step = { kind: 'reads', calls: keys.map((key) => ({ name: 'get', args: [key] })), rounds: 3 }
    const change = (text: string, key = keys[1]): Step[] => {
      const [name, ...args] = text.split(' ')
      return [
        { kind: 'call', call: { name: 'del', args: [key] } },
        { kind: 'call', call: { name, args: [key, ...args] } },
      ]
    }
    const settle: Step = { kind: 'await' }
    const known = [...keys.flatMap((key) => change('set 6', key)), gets, settle]
    return [...known, ...change(changes[0]), settle, gets, ...change(changes[1])]
  })

/** A program keeps to a few reads, as traffic to hot keys does, and writes to the keys that they read. */
export function programs(clustered: boolean): fc.Arbitrary<Step[]> {
  const anyRead = fc
    .tuple(fc.constantFrom(TAGS[0], ...TAGS), fc.constantFrom('s', 't', 's', 't', ...NAMES))
    .chain(([tag, name]) => callOf(READS, tag, name))
  const program = fc.array(anyRead, { minLength: 4, maxLength: 6 }).chain((pool) => {
    const tagOf = (call: Call) => call.args[0].slice(0, -1)
    const writesFor = (reads: Call[]) =>
      fc.oneof(...reads.map((call) => callOf(WRITES, tagOf(call), call.args[0].at(-1))))
    const read = fc.constantFrom(...pool)
    const write = writesFor(pool)
    // A batch stays in one slot.
    const near = pool.filter((call) => tagOf(call) === tagOf(pool[0]))
    const batch = some(weighted([3, fc.constantFrom(...near)], [1, writesFor(near)]), 5)
    const outside = write.filter(({ name }) => !['script', 'eval'].includes(name))
    const whole = ['flushdb', ...(clustered ? [] : ['select 0', 'select 1', 'swapdb 0 1'])].map((text) => {
      const [name, ...args] = text.split(' ')
      return { name, args }
    })
    const step = (kind: Step['kind'], fields = {}) =>
      fc.record({ kind: fc.constant(kind), ...fields }) as fc.Arbitrary<Step>
    const steps = weighted(
      [12, step('reads', { calls: some(read, 3), rounds: fc.integer({ min: 1, max: 5 }) })],
      [7, step('call', { call: write })],
      [8, step('await')],
      [4, step('pause')],
      [2, step('hold')],
      [3, step('pipeline', { calls: batch })],
      [1, step('transaction', { calls: batch })],
      [clustered ? 0 : 1, step('inline-multi', { calls: batch })],
      [
        1,
        step('watch', {
          key: fc.constant(pool[0].args[0]),
          reads: some(read, 4),
          outside: fc.option(outside),
          commit: fc.boolean(),
        }),
      ],
      [1, step('whole', { call: fc.constantFrom(...whole) })],
      [1, step('outside', { call: outside })],
      [1, step('expire', { read })],
    )
    const parts = weighted<Step | Step[]>([30, steps], [1, retyping])
    return fc.array(parts, { maxLength: 70, size: 'max' }).map((list) => list.flat())
  })
  return fc.noBias(program)
}
