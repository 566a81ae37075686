import { createHash } from 'node:crypto'
import type { Read } from '../read.ts'

/** A raw reply as a copy holds it. */
export interface Entry {
  raw: unknown
  /** Milliseconds from the copy's reservation until the original expires. */
  holdsFor: number
}

const NIL = 0
const BYTES = 1
const TEXT = 2
const NUMBER = 3
const LIST = 4
const MAP = 5
const HEAD_BYTES = 5
const DOUBLE_BYTES = 8

/** Names a read the same way in every process. Clients that parse replies differently differ in `dialect`. */
export function fieldOf({ form, args }: Read, dialect: string): string {
  const field = `${dialect}:${form.spec.name}`
  if (args.length === 1) return field
  const hash = createHash('sha256')
  for (const arg of args.slice(1)) hash.update(`${Buffer.byteLength(arg)}:`).update(arg)
  return `${field}:${hash.digest('base64url')}`
}

/** A double, and then the reply: each item is a type byte, a 32-bit length or count, and its content. */
export function encode({ raw, holdsFor }: Entry): Buffer {
  const parts: Buffer[] = [Buffer.alloc(DOUBLE_BYTES)]
  parts[0]?.writeDoubleBE(holdsFor)
  const head = (type: number, size: number): void => {
    const bytes = Buffer.allocUnsafe(HEAD_BYTES)
    bytes[0] = type
    bytes.writeUInt32BE(size, 1)
    parts.push(bytes)
  }
  const leaf = (type: number, bytes: Buffer): void => {
    head(type, bytes.length)
    parts.push(bytes)
  }
  const group = (type: number, items: unknown[]): void => {
    head(type, items.length)
    items.forEach(add)
  }
  const add = (item: unknown): void => {
    if (item === null) head(NIL, 0)
    else if (item instanceof Buffer) leaf(BYTES, item)
    else if (typeof item === 'string') leaf(TEXT, Buffer.from(item))
    else if (typeof item === 'number') leaf(NUMBER, Buffer.from(Object.is(item, -0) ? '-0' : String(item)))
    else if (Array.isArray(item)) group(LIST, item)
    else if (typeof item === 'object') group(MAP, Object.entries(item))
    else throw new TypeError(`A reply with a ${typeof item} cannot be copied`)
  }
  add(raw)
  return Buffer.concat(parts)
}

/** Undefined for anything but a whole entry. The reply keeps parts of `stored`. */
export function decode(stored: unknown): Entry | undefined {
  if (!(stored instanceof Buffer)) return undefined
  let at = DOUBLE_BYTES
  const next = (): unknown => {
    const type = stored[at]
    const size = stored.readUInt32BE(at + 1)
    at += HEAD_BYTES
    if (size > stored.length - at) throw new RangeError('The entry is cut short')
    if (type === NIL) return null
    if (type === LIST) return Array.from({ length: size }, next)
    if (type === MAP) return Object.fromEntries(Array.from({ length: size }, next) as [string, unknown][])
    const bytes = stored.subarray(at, at + size)
    at += size
    if (type === BYTES) return bytes
    if (type === TEXT) return bytes.toString()
    if (type === NUMBER) return Number(bytes.toString())
    throw new RangeError('The entry has an unknown type')
  }
  try {
    const entry = { holdsFor: stored.readDoubleBE(0), raw: next() }
    return at === stored.length ? entry : undefined
  } catch {
    return undefined
  }
}

export function sameReply(a: Buffer, b: Buffer): boolean {
  return a.subarray(DOUBLE_BYTES).equals(b.subarray(DOUBLE_BYTES))
}
