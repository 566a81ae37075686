import type { Argument } from './key.ts'

/** A command whose cost grows with the size of a collection. */
export interface Heavy {
  /** The arguments that name the collections that it goes through. */
  sources: readonly Argument[]
  /** The command that gives their size, where the type is known. */
  length: string | undefined
  /** How many of `size` elements it goes through, at most. */
  span(size: number): number
  /** How many it goes through at most, whatever the size. */
  most: number
  /** A command that counts exactly the elements in its range, with the arguments after the key. */
  count?: { name: string; rest: readonly Argument[] }
  /** It asks for every element, however many there are. */
  whole: boolean
  /** What to use instead. */
  alternative: string
}

/** The command that gives the number of elements, by the reply of TYPE. */
export const LENGTH_OF: Readonly<Record<string, string | undefined>> = {
  hash: 'hlen',
  set: 'scard',
  list: 'llen',
  zset: 'zcard',
  stream: 'xlen',
}

type Describe = (args: readonly Argument[]) => Heavy | undefined

const everything = (size: number): number => size
const PAGES = 'a narrow range, page by page'

const entire =
  (
    length: string | undefined,
    alternative: string,
    sources = (args: readonly Argument[]) => args.slice(0, 1),
  ): Describe =>
  (args) => ({
    sources: sources(args),
    length,
    span: everything,
    most: Number.POSITIVE_INFINITY,
    whole: true,
    alternative,
  })

const all = (args: readonly Argument[]): Argument[] => args.slice()
const afterDestination = (args: readonly Argument[]): Argument[] => args.slice(1)
const counted = (args: readonly Argument[]): Argument[] => args.slice(1, 1 + Number(args[0]))

function position(args: readonly Argument[], word: string, from: number): number {
  return args.findIndex(
    (arg, index) => index >= from && arg.length === word.length && String(arg).toUpperCase() === word,
  )
}

const byIndex =
  (length: string, command: string): Describe =>
  (args) => {
    const [start, stop] = [Number(args[1]), Number(args[2])]
    if (!Number.isInteger(start) || !Number.isInteger(stop)) return undefined
    const span = (size: number): number => {
      const from = start < 0 ? Math.max(size + start, 0) : start
      return Math.max((stop < 0 ? size + stop : Math.min(stop, size - 1)) - from + 1, 0)
    }
    const alternative = `${command} over ${PAGES}, such as 0 99`
    const whole = start >= 0 && stop < 0
    const most = whole
      ? Number.POSITIVE_INFINITY
      : start < 0 && stop >= 0
        ? Math.min(-start, stop + 1)
        : stop - start + 1
    return { sources: args.slice(0, 1), length, span, most, whole, alternative }
  }

const byRange =
  (name: string, reversed: boolean): Describe =>
  (args) => {
    const bounds = args.slice(1, 3)
    if (bounds.length < 2) return undefined
    const at = position(args, 'LIMIT', 3)
    const wanted = at < 0 ? -1 : Number(args[at + 2])
    return {
      sources: args.slice(0, 1),
      length: 'zcard',
      span: (size) => (wanted >= 0 ? Math.min(size, wanted) : size),
      most: wanted >= 0 ? wanted : Number.POSITIVE_INFINITY,
      count: { name, rest: reversed ? bounds.reverse() : bounds },
      whole: !(wanted >= 0) && bounds.every((bound) => /^[-+](inf)?$/i.test(String(bound))),
      alternative: 'the same range with LIMIT, page by page',
    }
  }

const zrange: Describe = (args) => {
  const reversed = position(args, 'REV', 3) >= 0
  if (position(args, 'BYSCORE', 3) >= 0) return byRange('zcount', reversed)(args)
  if (position(args, 'BYLEX', 3) >= 0) return byRange('zlexcount', reversed)(args)
  return byIndex('zcard', 'ZRANGE')(args)
}

const xrange: Describe = (args) =>
  args.length === 3 && args.slice(1).every((id) => /^[-+]$/.test(String(id)))
    ? entire('xlen', 'XRANGE with COUNT, page by page')(args)
    : undefined

/** A negative count repeats members, so it is not bounded by the size. */
const sample =
  (length: string): Describe =>
  (args) => {
    const count = Number(args[1])
    if (!Number.isInteger(count)) return undefined
    const most = Math.abs(count)
    const span = (size: number): number => (count < 0 && size > 0 ? most : Math.min(size, most))
    return { sources: args.slice(0, 1), length, span, most, whole: false, alternative: 'a smaller count' }
  }

const COMBINE = 'SSCAN or ZSCAN, combined in the application or offline'

const GROUPS: [names: string, describe: Describe][] = [
  ['hgetall hkeys hvals', entire('hlen', 'HSCAN, or HMGET for the fields that you need')],
  ['smembers', entire('scard', 'SSCAN, or SISMEMBER to test one member')],
  ['lrange', byIndex('llen', 'LRANGE')],
  ['zrange', zrange],
  ['zrangestore', (args) => zrange(args.slice(1))],
  ['zrevrange', byIndex('zcard', 'ZREVRANGE')],
  ['zrangebyscore', byRange('zcount', false)],
  ['zrevrangebyscore', byRange('zcount', true)],
  ['zrangebylex', byRange('zlexcount', false)],
  ['zrevrangebylex', byRange('zlexcount', true)],
  ['srandmember spop', sample('scard')],
  ['hrandfield', sample('hlen')],
  ['zrandmember zpopmin zpopmax', sample('zcard')],
  ['xrange xrevrange', xrange],
  ['sort sort_ro', entire(undefined, `a sorted set, read with ZRANGE over ${PAGES}`)],
  ['sunion sinter sdiff', entire('scard', COMBINE, all)],
  ['sunionstore sinterstore sdiffstore', entire('scard', COMBINE, afterDestination)],
  ['zunion zinter zdiff sintercard zintercard', entire(undefined, COMBINE, counted)],
  ['zunionstore zinterstore zdiffstore', entire(undefined, COMBINE, (args) => counted(args.slice(1)))],
]

const HEAVY = new Map(
  GROUPS.flatMap(([names, describe]) => names.split(' ').map((name) => [name, describe] as const)),
)

/** `name` is in lower case. KEYS, which names no key, is not covered. */
export function heavyOf(name: string, args: readonly Argument[]): Heavy | undefined {
  return args.length > 0 ? HEAVY.get(name)?.(args) : undefined
}

/** How many elements a write adds at once, where it can add many. */
export function elementsWritten(name: string, args: readonly Argument[]): number {
  if (name === 'hset' || name === 'hmset' || name === 'zadd') return Math.floor((args.length - 1) / 2)
  return /^(sadd|[lr]pushx?)$/.test(name) ? args.length - 1 : 0
}
