import type { Connection, TypeMapping } from './types.ts'

const [BLOB, SIMPLE, VERBATIM, NUMBER, DOUBLE, MAP, SET] = [...'$+=:,%~'].map((mark) =>
  mark.charCodeAt(0),
) as [number, number, number, number, number, number, number]

/** Loses nothing: strings stay bytes, a map stays a list, and a double is the only thing that is text. */
export const RAW: TypeMapping = {
  [BLOB]: Buffer,
  [SIMPLE]: Buffer,
  [VERBATIM]: Buffer,
  [DOUBLE]: String,
  [MAP]: Array,
}

/** What a type mapping makes of one command's reply, as a sum of these. */
export type Shape = number
export const BYTES = 1
const TEXT_NUMBERS = 2
const TEXT_DOUBLES = 4
const AS_MAP = 8
const AS_PAIRS = 16
const AS_SET = 32

const SETS = new Set(['smembers', 'sinter', 'sunion', 'sdiff'])

export function shapeOf(name: string, mapping: TypeMapping | undefined, isStatus = name === 'type'): Shape {
  if (!mapping) return 0
  const bytes = mapping[isStatus ? SIMPLE : BLOB] === Buffer ? BYTES : 0
  if (name === 'get' || name === 'mget') return bytes
  return (
    bytes +
    (mapping[NUMBER] === String ? TEXT_NUMBERS : 0) +
    (mapping[DOUBLE] === String ? TEXT_DOUBLES : 0) +
    (mapping[MAP] === Map ? AS_MAP : mapping[MAP] === Array ? AS_PAIRS : 0) +
    (mapping[SET] === Set ? AS_SET : 0)
  )
}

/** Where the versions of node-redis, and the protocols, differ in what they make of a reply. */
export interface Manner {
  resp3: boolean
  emptyMap(): Record<string, unknown>
  parseDouble(text: string): unknown
}

/** A raw reply as the client's decoder would have given it. */
export function reshape(raw: unknown, name: string, shape: Shape, manner: Manner): unknown {
  const item = (each: unknown): unknown => {
    if (each instanceof Buffer) return shape & BYTES ? each : each.toString()
    if (typeof each === 'number') return shape & TEXT_NUMBERS ? String(each) : each
    if (typeof each === 'string') return shape & TEXT_DOUBLES ? each : manner.parseDouble(each)
    return Array.isArray(each) ? each.map(item) : each
  }
  if (!manner.resp3 || !Array.isArray(raw)) return item(raw)
  if (shape & AS_SET && SETS.has(name)) return new Set(raw.map(item))
  if (name !== 'hgetall' || shape & AS_PAIRS) return raw.map(item)
  const map = shape & AS_MAP ? new Map<string, unknown>() : manner.emptyMap()
  for (let at = 0; at < raw.length; at += 2) {
    if (map instanceof Map) map.set(String(raw[at]), item(raw[at + 1]))
    else map[String(raw[at])] = item(raw[at + 1])
  }
  return map
}

/** A reply in its final shape, as near to a raw one as measuring it needs. */
export function measurable(reply: unknown): unknown {
  if (reply instanceof Map) return [...reply].flat()
  if (reply instanceof Set) return [...reply]
  const scored = Array.isArray(reply) && reply[0]?.score !== undefined
  return scored ? reply.map(({ value, score }) => [value, score]) : reply
}

/** node-redis 5 works a double out digit by digit, which can differ from `Number` in the last place. */
export function doubleParser(connection: Connection | undefined): Manner['parseDouble'] | undefined {
  const Decoder = connection?._getQueue?.().decoder.constructor as
    | (new (
        host: object,
      ) => { write(chunk: Buffer): void })
    | undefined
  if (!Decoder) return undefined
  let parsed: unknown
  const decoder = new Decoder({
    getTypeMapping: () => ({}),
    onReply(value: unknown) {
      parsed = value
    },
  })
  return (text) => {
    decoder.write(Buffer.from(`,${text}\r\n`))
    return parsed
  }
}
