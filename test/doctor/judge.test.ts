import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import type { NodeEvidence } from '../../src/inspect/doctor/evidence.ts'
import { completeKeys, parseSlowlog } from '../../src/inspect/doctor/replies.ts'
import { ruleFor } from '../../src/inspect/doctor/words.ts'
import { compileGlob } from '../../src/policy/glob.ts'
import { parseSettings } from '../../src/policy/schema.ts'
import { toKey } from '../../src/redis/key.ts'
import { BACKGROUND, heat, MB, node, reportOn, size, slow } from './snapshots.ts'

const calm = () => node({ heat: heat(BACKGROUND) })
const bigHash = size('cart', 'hash', 200_000, 20 * MB)
const readWhole = slow('hgetall', 80, { keys: ['cart'], alternative: 'HSCAN' })
const hot = heat(BACKGROUND, [3000, 'get', 'sale'])
const past = { current: false, secondsAgo: 60 }
const replica = (offset: number, lag: number) =>
  `ip=10.0.0.2,port=7000,state=online,offset=${offset},lag=${lag}`
const client = {
  id: 9,
  address: '10.0.0.9:1',
  replica: false,
  monitor: false,
  command: 'get',
  idleSeconds: 0,
}

const INCIDENTS: [name: string, nodes: NodeEvidence[], findings: object[]][] = [
  ['a hot key', [node({ heat: hot })], [{ kind: 'hot-key', key: 'sale', rule: /maxStale/ }]],
  [
    'a hot counter',
    [node({ heat: heat(BACKGROUND, [3000, 'incr', 'likes']) })],
    [{ kind: 'hot-key', remedy: /sink\.counter/, rule: /limit/ }],
  ],
  [
    'a big key that is read whole',
    [node({ sizes: [bigHash], slowlog: [readWhole] })],
    [{ kind: 'big-key', key: 'cart', hot: false, severity: 'critical', rule: /guard/ }],
  ],
  ['a big key at rest', [node({ sizes: [bigHash] })], [{ kind: 'big-key', severity: 'warning' }]],
  ['a slow read of a key that is gone', [node({ slowlog: [readWhole] })], [{ kind: 'big-key', key: 'cart' }]],
  [
    'big and hot, though a small share of the commands',
    [node({ heat: heat(BACKGROUND, [100, 'get', 'page']), sizes: [size('page', 'string', MB, MB)] })],
    [{ kind: 'big-key', key: 'page', hot: true, rule: /maxStale/ }],
  ],
  [
    'a hot key ahead of an unrelated big key and an old delete',
    [node({ heat: hot, sizes: [bigHash], slowlog: [slow('del', 300, { ...past, keys: ['old'] })] })],
    [
      { kind: 'hot-key' },
      { kind: 'blocking-del', key: 'old', command: /lazyfree-lazy-user-del/ },
      { kind: 'big-key' },
    ],
  ],
  [
    'a hot slot, and not each of its keys',
    [node({ heat: heat(BACKGROUND, [1000, 'get', '{sale}:#', 5]) }), calm(), calm()],
    [{ kind: 'hot-slot', summary: /\{sale\}/ }],
  ],
  ['a hot key, and not its slot', [node({ heat: hot }), calm(), calm()], [{ kind: 'hot-key' }]],
  [
    'a slow script ahead of the key that it hammers',
    [node({ heat: hot, slowlog: [slow('evalsha', 400, { script: 'abc' })] })],
    [{ kind: 'slow-script', summary: /abc/ }, { kind: 'hot-key' }],
  ],
  [
    'a slow script with no SLOWLOG',
    [node({ slowlog: undefined }, { cmdstat_eval: 'calls=100,usec=800000' })],
    [{ kind: 'slow-script' }],
  ],
  ['KEYS', [node({ slowlog: [slow('keys', 200)] })], [{ kind: 'slow-command' }]],
  ['memory skew', [node({}, { used_memory_dataset: 900 * MB }), calm(), calm()], [{ kind: 'memory-skew' }]],
  [
    'the big key behind a skew',
    [
      node({ sizes: [size('cart', 'hash', 9e6, 800 * MB)] }, { used_memory_dataset: 900 * MB }),
      calm(),
      calm(),
    ],
    [{ kind: 'big-key' }, { kind: 'memory-skew' }],
  ],
  [
    'a heavy slot',
    [node({ slots: [{ slot: 7, keys: 9000, bytes: 60 * MB }] }), calm()],
    [{ kind: 'heavy-slot', slot: 7 }],
  ],
  [
    'memory full',
    [node({}, { errorstat_OOM: 'count=4', used_memory: MB, maxmemory: MB })],
    [{ kind: 'memory-full' }],
  ],
  [
    'mass expiry ahead of the misses that follow',
    [node({}, { expired_keys: 41_000, db0: 'keys=60000', keyspace_misses: 60_000 })],
    [{ kind: 'mass-expiry' }, { kind: 'falling-hit-rate' }],
  ],
  [
    'eviction',
    [node({}, { evicted_keys: 900, keyspace_misses: 60_000 })],
    [{ kind: 'falling-hit-rate', summary: /evicted/ }],
  ],
  ['a long fork', [node({}, { total_forks: 6, latest_fork_usec: 400_000 })], [{ kind: 'fork-stall' }]],
  ['a late fsync', [node({}, { aof_delayed_fsync: 1 })], [{ kind: 'disk-stall' }]],
  [
    'a failed save',
    [node({}, { rdb_last_bgsave_status: 'err' })],
    [{ kind: 'disk-stall', command: /GET dir/ }],
  ],
  [
    'an output buffer',
    [node({ clients: [{ ...client, outputBytes: 90 * MB }] })],
    [{ kind: 'output-buffer', command: 'redis-cli -h 10.0.0.1 -p 7000 CLIENT KILL ID 9' }],
  ],
  ['replication lag', [node({}, { slave0: replica(50 * MB, 0) })], [{ kind: 'replication-lag' }]],
  ['a crowded node', [node({}, { connected_clients: 9500 })], [{ kind: 'connection-pressure' }]],
  ['reconnecting', [node({}, { total_connections_received: 3000 })], [{ kind: 'connection-pressure' }]],
  ['a primary that is down', [node({ fault: 'ECONNREFUSED' }), calm()], [{ kind: 'node-down' }]],
]

const HEALTHY: [name: string, ...nodes: NodeEvidence[]][] = [
  ['an even load', calm()],
  ['an even load on a few keys', node({ heat: heat([2000, 'get', 'item:#', 5]) })],
  [
    'a few keys on each node',
    ...['a', 'b', 'c'].map((name) => node({ heat: heat([2000, 'get', `${name}:#`, 2]) })),
  ],
  ['one key, seldom read', node({ heat: heat([50, 'get', 'config']) })],
  [
    'hits that stop while misses stay level',
    node({}, { keyspace_misses: 51_000 }, { uptime_in_seconds: 100 }),
  ],
  ['a hit rate that was always low', node({}, { keyspace_misses: 60_000 }, { keyspace_hits: 0 })],
  ['short TTLs in a steady state', node({}, { expired_keys: 4e8 + 10_000 }, { expired_keys: 4e8 })],
  ['a replica that keeps up', node({}, { master_repl_offset: 200 * MB, slave0: replica(150 * MB, 1) })],
  ['a replica that only its primary can reach', calm(), node({ role: 'replica', fault: 'ETIMEDOUT' })],
  ['a routine snapshot', node({}, { total_forks: 6, rdb_bgsave_in_progress: 1 })],
  [
    'a starved host',
    node({ slowlog: [slow('get', 40), slow('get', 50), slow('del', 45), slow('eval', 60)] }),
  ],
  [
    'one held-up call among thousands',
    node({ slowlog: [slow('del', 30)] }, { cmdstat_del: 'calls=9000,usec=50000' }),
  ],
]

const matching = (wanted: object) =>
  Object.fromEntries(
    Object.entries(wanted).map(([name, value]) => [
      name,
      value instanceof RegExp ? expect.stringMatching(value) : value,
    ]),
  )

test.each(INCIDENTS)('finds %s', (_, nodes, wanted) => {
  const { findings } = reportOn(...nodes)
  expect(findings).toMatchObject(wanted.map(matching))
  for (const { evidence, remedy, rule, command, avoid } of findings) {
    expect(evidence.length).toBeGreaterThan(0)
    expect(remedy.endsWith(rule ?? command)).toBe(true)
    expect(avoid).toMatch(/^Do not/)
    if (rule) expect(parseSettings(parse(rule)).rules).toHaveLength(1)
  }
})

test.each(HEALTHY)('finds nothing in %s', (_, ...nodes) => {
  expect(reportOn(...nodes)).toMatchObject({
    findings: [],
    verdict: expect.stringContaining('Redis is fine'),
  })
})

test('a pasted rule matches its key and no other', () => {
  const part = fc.oneof(
    fc
      .constantFrom(...'* ? [ ] \\ ^ “ {id} .*$ " # : \n \x7f \u0085 \u2028 \ufeff 😀'.split(' '), ' ')
      .map((text) => Buffer.from(text)),
    fc.uint8Array({ minLength: 1, maxLength: 3 }),
  )
  const key = fc.array(part, { minLength: 1, maxLength: 5 }).map((parts) => toKey(Buffer.concat(parts)))
  const property = fc.property(key, key, (one, other) => {
    const matches = compileGlob(parseSettings(parse(ruleFor(one, 'maxStale: 1s'))).rules[0].match)
    expect([matches(one), matches(other), matches(`${one}x`)]).toEqual([true, one === other, false])
  })
  fc.assert(property, { seed: 1, numRuns: 500 })
})

describe('the slow log', () => {
  const entryOf = (...words: string[]) =>
    parseSlowlog([[5, 100, 20_000, words.map((word) => Buffer.from(word))]], 130, 4)[0]

  test('keeps the command and key only', () => {
    const entries = [
      entryOf('HSET', 'cart', 'secret', 'secret'),
      entryOf('eval', 'return "secret"', '1', 'lock', 'secret'),
      entryOf('del', 'a', '... (9 more arguments)'),
      entryOf('own', 'secret'),
    ]
    expect(entries.map(({ keys }) => keys)).toEqual([['cart'], ['lock'], ['a'], []])
    expect(entries[0]).toMatchObject({ name: 'hset', ms: 20, secondsAgo: 30, current: true })
    expect(JSON.stringify(entries)).not.toContain('secret')
  })

  test('does not take a cut name for a key, and completes it where only one key fits', () => {
    const start = 'k'.repeat(128)
    const entry = entryOf('hgetall', `${start}... (2 more bytes)`)
    expect(completeKeys(entry, [`${start}:1`, 'other']).keys).toEqual([`${start}:1`])
    expect(completeKeys(entry, [`${start}:1`, `${start}:2`])).toMatchObject({ keys: [], cutKeys: [start] })
  })
})
