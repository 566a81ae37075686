import { getKeyIndexes, hasFlag, list } from '@ioredis/commands'
import { type Argument, type Key, MAX_KEY_LENGTH, toKey } from './key.ts'

/** What a command means for values held in memory. */
export type Effect =
  | 'read' // changes no key
  | 'write' // may change the keys that it declares
  | 'unknown' // may change any key that an argument names
  | 'everything' // may change any key, or what this connection sees of them
  | 'transaction' // WATCH, MULTI and what ends them
  | 'none' // touches no key

/** A deterministic read, which callers may share. */
export interface ReadSpec {
  /** The type that it reads, where that decides how its members can expire. */
  type: 'hash' | 'set' | 'other'
  /** Every argument is a key. Otherwise only the first is. */
  multiKey: boolean
  /** The reply is one string, number or nil. */
  scalar: boolean
  /** Which members decide the reply: those named after the key, every one, or only how many there are. */
  covers: 'named' | 'all' | 'count'
}

export interface CommandSpec {
  /** Lower case. */
  name: string
  effect: Effect
  read: ReadSpec | undefined
  /** Where the command names a member of a collection: an argument index, negative from the end. */
  memberAt: number | undefined
  /** The integer reply is the size of a collection. */
  countsElements: boolean
  /** The only key is the first argument. */
  singleKey: boolean
  /** May keep the connection waiting, and every later command with it. */
  blocks: boolean
}

const words = (text: string): string[] => text.trim().split(/\s+/)

// An allowlist, because the server's `readonly` flag also covers SRANDMEMBER, TTL, TOUCH and XREAD.
const READ_GROUPS: [names: string, spec: Partial<ReadSpec>][] = [
  ['get getrange substr strlen getbit bitcount bitpos type llen lindex zcard zcount zlexcount zscore', {}],
  ['exists', { multiKey: true }],
  ['mget', { multiKey: true, scalar: false }],
  ['hget hexists hstrlen', { type: 'hash', covers: 'named' }],
  ['hmget', { type: 'hash', covers: 'named', scalar: false }],
  ['hgetall hkeys hvals', { type: 'hash', scalar: false }],
  ['hlen', { type: 'hash', covers: 'count' }],
  ['sismember', { type: 'set', covers: 'named' }],
  ['smismember', { type: 'set', covers: 'named', scalar: false }],
  ['smembers', { type: 'set', scalar: false }],
  ['scard', { type: 'set', covers: 'count' }],
  ['sinter sunion sdiff', { type: 'set', multiKey: true, scalar: false }],
  [
    `lrange lpos zmscore zrank zrevrank zrange zrangebyscore zrangebylex zrevrange zrevrangebyscore
     zrevrangebylex`,
    { scalar: false },
  ],
]

const READS = new Map<string, ReadSpec>(
  READ_GROUPS.flatMap(([names, spec]) =>
    words(names).map((name): [string, ReadSpec] => [
      name,
      { type: 'other', multiKey: false, scalar: true, covers: 'all', ...spec },
    ]),
  ),
)

// Commands whose flags do not tell. Any other command without a read or write flag is `unknown`.
const EFFECTS = new Map<string, Effect>(
  Object.entries({
    write: 'eval evalsha fcall pfcount',
    everything:
      'flushall flushdb swapdb select auth hello reset debug replicaof slaveof failover trimslots quit',
    transaction: 'watch unwatch multi exec discard',
    none: `acl asking bgrewriteaof bgsave client cluster command config echo function hotkeys info lastsave
      latency memory module monitor object ping psubscribe publish pubsub punsubscribe readonly readwrite role
      save script slowlog spublish ssubscribe subscribe sunsubscribe time unsubscribe wait waitaof xinfo`,
  }).flatMap(([effect, names]) => words(names).map((name): [string, Effect] => [name, effect as Effect])),
)

const MEMBER_FIRST = words(`hget hmget hexists hstrlen hset hmset hsetnx hdel hincrby hincrbyfloat sismember
  smismember sadd srem zscore zmscore zrank zrevrank zrem`)
const MEMBER_LAST = words('zadd zincrby')
const COUNTS = words('hlen llen scard zcard xlen lpush rpush lpushx rpushx')
const SINGLE_KEY = words('set setex psetex setnx incr incrby decr decrby expire pexpire ttl pttl lpush rpush')

function describe(name: string): CommandSpec {
  const read = READS.get(name)
  const memberAt = MEMBER_FIRST.includes(name) ? 1 : MEMBER_LAST.includes(name) ? -1 : undefined
  const flagged = hasFlag(name, 'write') ? 'write' : hasFlag(name, 'readonly') ? 'read' : 'unknown'
  return {
    name,
    effect: EFFECTS.get(name) ?? flagged,
    read,
    memberAt,
    countsElements: COUNTS.includes(name),
    singleKey: read ? !read.multiKey : memberAt !== undefined || SINGLE_KEY.includes(name),
    blocks: hasFlag(name, 'blocking'),
  }
}

const COMMANDS = new Map(list.map((name) => [name, describe(name)]))

const UNKNOWN: CommandSpec = {
  name: 'unknown',
  effect: 'unknown',
  read: undefined,
  memberAt: undefined,
  countsElements: false,
  singleKey: false,
  blocks: true,
}

export const SHAREABLE_READS: readonly string[] = [...READS.keys()]

export function commandSpec(name: string): CommandSpec {
  return COMMANDS.get(name) ?? COMMANDS.get(String(name).toLowerCase()) ?? UNKNOWN
}

/** The keys that a command declares, or for an unknown command every argument that could be one. */
export function keysOf(spec: CommandSpec, args: readonly Argument[]): Key[] {
  if (spec.singleKey) return args[0] === undefined ? [] : [toKey(args[0])]
  if (spec.effect === 'unknown') return args.filter((arg) => arg.length <= 4 * MAX_KEY_LENGTH).map(toKey)
  if (declaresTooManyKeys(spec, args)) return []
  const keys: Key[] = []
  for (const index of getKeyIndexes(spec.name, args as Argument[])) {
    const arg = args[index]
    if (arg !== undefined) keys.push(toKey(arg))
  }
  return keys
}

const KEY_COUNT_AT = new Map([
  ...words('lmpop zmpop zunion zinter zdiff zintercard sintercard sdiffcard sunioncard msetex').map(
    (name): [string, number] => [name, 0],
  ),
  ...words(
    'eval evalsha eval_ro evalsha_ro fcall fcall_ro blmpop bzmpop zunionstore zinterstore zdiffstore',
  ).map((name): [string, number] => [name, 1]),
])

/** Redis refuses such a command, and listing its keys would take as long as the stated count is large. */
function declaresTooManyKeys(spec: CommandSpec, args: readonly Argument[]): boolean {
  const at = KEY_COUNT_AT.get(spec.name)
  return at !== undefined && Number(args[at]) > args.length
}
