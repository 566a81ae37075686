import type { Argument } from '../key.ts'

/**
 * Bytes of the Redis protocol, one per character (Latin-1). V8 slices and joins such strings without copying
 * them, which for small commands is several times quicker than Buffers.
 */
export type Wire = string

/** As Buffers, numbers, nulls, errors and arrays. A map is its keys and values in turn, and a double its text. */
export type Raw = Buffer | number | null | Error | Raw[]

export const OK: Wire = '+OK\r\n'

const NOT_ASCII = /[^\0-\x7f]/

export const toWire = (arg: Argument): Wire =>
  typeof arg === 'string' && !NOT_ASCII.test(arg)
    ? arg
    : (typeof arg === 'string' ? Buffer.from(arg) : arg).toString('latin1')

export const fromWire = (bytes: Wire): Argument =>
  NOT_ASCII.test(bytes) ? Buffer.from(bytes, 'latin1') : bytes

export const isError = (frame: Wire): boolean => frame.charCodeAt(0) === 0x2d

export const integer = (value: number): Wire => `:${value}\r\n`

export const array = (items: readonly Wire[]): Wire => `*${items.length}\r\n${items.join('')}`

export function bulk(arg: Argument): Wire {
  const bytes = toWire(arg)
  return `$${bytes.length}\r\n${bytes}\r\n`
}

/** `text` may hold a key name, whose line ends must not end the reply. */
export const failure = (text: string): Wire => `-${toWire(text).replace(/[\r\n]/g, ' ')}\r\n`

export function command(name: Argument, args: readonly Argument[]): Wire {
  let frame = `*${args.length + 1}\r\n${bulk(name)}`
  for (const arg of args) frame += bulk(arg)
  return frame
}

export class ReplyError extends Error {
  override readonly name: string = 'ReplyError'
}

/** `frame` is one whole reply. */
export function parseReply(frame: Wire): Raw {
  let at = 0
  const next = (): Raw => {
    const type = frame[at]
    const end = frame.indexOf('\r', at)
    const line = frame.slice(at + 1, end)
    at = end + 2
    switch (type) {
      case '$':
      case '=': {
        if (line === '-1') return null
        const start = at
        at += Number(line) + 2
        // A verbatim string starts with its format, as in "txt:".
        return Buffer.from(frame.slice(type === '=' ? start + 4 : start, at - 2), 'latin1')
      }
      case '*':
      case '~':
      case '>':
      case '%': {
        if (line === '-1') return null
        const items: Raw[] = []
        for (let left = Number(line) * (type === '%' ? 2 : 1); left > 0; left--) items.push(next())
        return items
      }
      case ':':
        return Number(line)
      case '_':
        return null
      case '-':
        return new ReplyError(Buffer.from(line, 'latin1').toString())
      default:
        return Buffer.from(line, 'latin1')
    }
  }
  return next()
}

/** Text for people to read, which has a type of its own in RESP3. */
export const verbatim = (protocol: number, text: string): Wire =>
  protocol === 2 ? bulk(text) : `=${bulk(`txt:${text}`).slice(1)}`
