import type { Answer } from '../../engine/overload/call.ts'
import type { Argument } from '../../redis/key.ts'
import type { Raw } from '../../redis/resp/wire.ts'
import { type Collection, reading, writing } from '../buckets/collection.ts'
import type { Kind } from '../buckets/layout.ts'
import type { MemberCommand } from '../buckets/rounds.ts'
import { total } from '../buckets/sender.ts'
import type { Backend } from '../shared/backend.ts'
import { scan } from './scan.ts'
import { forgetTtlIfEmpty } from './whole-key.ts'

/** How a command on a hash, set or sorted set is carried out, whatever its layout. */
export interface Plan {
  kind: Kind
  /** `surveys` reads more than named members, so `Collection` does not keep later writes behind it. */
  effect: 'reads' | 'adds' | 'removes' | 'surveys'
  run(collection: Collection, backend: Backend): Promise<Answer>
}

/** Takes the arguments after the key. Undefined for a form that cannot be translated exactly. */
type Planner = (name: string, args: readonly Argument[]) => Omit<Plan, 'kind'> | undefined
type Merge = (replies: unknown[]) => Answer

const sum: Merge = (replies) => ({ raw: total(replies) })
const text: Merge = ([reply]) => ({ raw: reply as Raw })
const texts: Merge = (replies) => ({ raw: replies as Raw[] })
const integers: Merge = (replies) => ({ raw: replies.map(Number) })
const score: Merge = (replies) => ({ ...text(replies), strings: 'double' })
const scores: Merge = (replies) => ({ ...texts(replies), strings: 'double' })
const ok: Merge = () => ({ raw: Buffer.from('OK'), strings: 'status' })

const sending = (effect: Plan['effect'], commands: MemberCommand[], merge: Merge): Omit<Plan, 'kind'> => ({
  effect,
  run: (collection) => collection.send(commands).then(merge),
})

const readEach =
  (single: string, merge: Merge): Planner =>
  (_, members) => {
    const commands = members.map((member) => reading(single, member))
    return members.length > 0 ? sending('reads', commands, merge) : undefined
  }

const readOne =
  (merge: Merge): Planner =>
  (name, args) =>
    args.length === 1 ? readEach(name, merge)(name, args) : undefined

const writeOne =
  (merge: Merge, memberAt = 0): Planner =>
  (name, args) =>
    args.length === 2 ? sending('adds', [writing(name, args, memberAt)], merge) : undefined

const writeEach =
  (single: string, stride: number, merge: Merge): Planner =>
  (_, args) => {
    const commands = groupsOf(args, stride)?.map((group) => writing(single, group))
    return commands && sending('adds', commands, merge)
  }

const remove: Planner = (name, members) => {
  if (members.length === 0) return undefined
  const run = async (collection: Collection): Promise<Answer> => {
    const answer = sum(await collection.send(members.map((member) => writing(name, [member]))))
    if (answer.raw !== 0) await forgetTtlIfEmpty(collection)
    return answer
  }
  return { effect: 'removes', run }
}

const count: Planner = (_, args) =>
  args.length > 0
    ? undefined
    : { effect: 'surveys', run: async (collection) => ({ raw: await collection.size() }) }

const page: Planner = (name, [cursor, ...options]) =>
  /^\d{1,19}$/.test(String(cursor))
    ? { effect: 'surveys', run: (...on) => scan(...on, name, BigInt(String(cursor)), options) }
    : undefined

const zadd: Planner = (name, args) => {
  const start = args.findIndex((arg) => !/^(nx|xx|gt|lt|ch|incr)$/i.test(String(arg)))
  const flags = args.slice(0, start)
  const pairs = start < 0 ? undefined : groupsOf(args.slice(start), 2)
  const increments = flags.some((flag) => /^incr$/i.test(String(flag)))
  // Redis checks every score before it adds any, and increments one member only.
  if (!pairs || (pairs.length > 1 && (increments || !pairs.every(([first]) => isScore(String(first))))))
    return undefined
  const commands = pairs.map((pair) => writing(name, [...flags, ...pair], start + 1))
  return sending('adds', commands, increments ? score : sum)
}

const PLANNERS: Record<Kind, Record<string, Planner>> = {
  hash: {
    hget: readOne(text),
    hexists: readOne(sum),
    hstrlen: readOne(sum),
    hmget: readEach('HGET', texts),
    hset: writeEach('HSET', 2, sum),
    hmset: writeEach('HSET', 2, ok),
    hsetnx: writeOne(sum),
    hincrby: writeOne(sum),
    hincrbyfloat: writeOne(text),
    hdel: remove,
    hlen: count,
    hscan: page,
  },
  set: {
    sismember: readOne(sum),
    smismember: readEach('SISMEMBER', integers),
    sadd: writeEach('SADD', 1, sum),
    srem: remove,
    scard: count,
    sscan: page,
  },
  zset: {
    zscore: readOne(score),
    zmscore: readEach('ZSCORE', scores),
    zadd,
    zincrby: writeOne(score, 1),
    zrem: remove,
    zcard: count,
    zscan: page,
  },
}

const BY_NAME = new Map(
  Object.entries(PLANNERS).flatMap(([kind, planners]) =>
    Object.entries(planners).map(([name, planner]) => [name, { kind: kind as Kind, planner }] as const),
  ),
)

/** `name` is in lower case, and `args` come after the key. */
export function planFor(name: string, args: readonly Argument[]): Plan | undefined {
  const entry = BY_NAME.get(name)
  const plan = entry?.planner(name.toUpperCase(), args)
  return entry && plan && { kind: entry.kind, ...plan }
}

function groupsOf(args: readonly Argument[], size: number): Argument[][] | undefined {
  if (args.length === 0 || args.length % size !== 0) return undefined
  return Array.from({ length: args.length / size }, (_, at) => args.slice(at * size, (at + 1) * size))
}

/** Redis refuses a number that overflows, or that rounds to zero. */
function isScore(given: string): boolean {
  if (/^[+-]?inf(inity)?$/i.test(given)) return true
  const [, digits] = /^[+-]?(\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.exec(given) ?? []
  const value = Number(given)
  return digits !== undefined && Number.isFinite(value) && (value !== 0 || !/[1-9]/.test(digits))
}
