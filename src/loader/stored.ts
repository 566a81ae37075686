import { isUtf8 } from 'node:buffer'
import { createHash } from 'node:crypto'
import { gunzipSync, gzipSync } from 'node:zlib'
import { HeatsinkError } from '../base/errors.ts'
import type { Form } from '../engine/link.ts'
import { commandSpec } from '../redis/commands.ts'
import type { Argument } from '../redis/key.ts'
import type { Codec } from './types.ts'

/** Starts the few values that are not plain, and is followed by their kind. The 1 is the format's version. */
const HEADER = '\0hs1'
const KIND = { gzip: 'z', missing: 'n', verbatim: 'v' } as const
const PLAIN = [Object.prototype, Array.prototype, null]
const MAX_BYTES = 512 * 1024 * 1024

/**
 * A stored value as a string, which the engine can share among callers where it would copy a Buffer. UTF-8 is
 * its own text. Anything else is a NUL followed by one character for each byte.
 */
export type Text = string

export function toText(bytes: Buffer): Text {
  return bytes[0] !== 0 && isUtf8(bytes) ? bytes.toString() : `\0${bytes.toString('latin1')}`
}

/** The read that `fetch` makes: a GET that no transformer of the client's touches. */
export const READ_TEXT: Form = {
  id: 'fetch',
  spec: commandSpec('get') as Form['spec'],
  binary: false,
  isPlain: () => true,
  keepsArguments: () => true,
  decode: (raw) => (raw === null ? null : toText(raw as Buffer)),
}

/** A value as Redis holds it. It is decoded once for all its callers, if what comes out can be frozen. */
export class Stored {
  readonly text: Text
  private decoded: { codec: Codec | undefined; value: unknown } | undefined
  private sha: string | undefined

  constructor(text: Text) {
    this.text = text
  }

  /** Without a codec, as JSON. Messages never quote the value, so the codec's own error is left out. */
  static of(value: unknown, codec: Codec | undefined, compressAbove: number): Stored {
    if (value === null || value === undefined) return Stored.missing(codec)
    let bytes: Buffer
    try {
      bytes = Buffer.from((codec ? codec.encode(value) : JSON.stringify(value)) as string)
    } catch {
      throw new HeatsinkError(
        'BAD_VALUE',
        codec
          ? 'The codec could not encode the value; encode() must return a string or bytes'
          : 'The value cannot be written as JSON; remove BigInts, functions and cycles, or give a codec',
      )
    }
    const packed = bytes.length > compressAbove ? withHeader(KIND.gzip, gzipSync(bytes)) : bytes
    if (packed.length < bytes.length) return new Stored(toText(packed))
    return new Stored(toText(kindOf(bytes) === undefined ? bytes : withHeader(KIND.verbatim, bytes)))
  }

  static missing(codec: Codec | undefined): Stored {
    return new Stored(codec ? `\0${HEADER}${KIND.missing}` : 'null')
  }

  get argument(): Argument {
    return this.text[0] === '\0' ? Buffer.from(this.text.slice(1), 'latin1') : this.text
  }

  /** The SHA-1 that a script would compute. */
  get digest(): string {
    this.sha ??= createHash('sha1').update(this.argument).digest('hex')
    return this.sha
  }

  isMissing(codec: Codec | undefined): boolean {
    return this.text === Stored.missing(codec).text
  }

  /** Whether `value` gives every caller the same thing. Known once it has been called. */
  isShared(codec: Codec | undefined): boolean {
    return this.decoded !== undefined && this.decoded.codec === codec
  }

  value(codec: Codec | undefined): unknown {
    if (this.isShared(codec)) return this.decoded?.value
    const value = this.decode(codec)
    if (freeze(value, codec && new Set())) this.decoded = { codec, value }
    return value
  }

  private decode(codec: Codec | undefined): unknown {
    try {
      if (!codec && this.text[0] !== '\0') return JSON.parse(this.text)
      const bytes = unpack(Buffer.from(this.argument as string))
      return bytes && (codec ? codec.decode(bytes) : JSON.parse(bytes.toString()))
    } catch {
      const what = codec ? 'what the codec reads' : 'JSON'
      throw new HeatsinkError(
        'BAD_VALUE',
        `The key holds something other than ${what}; use the codec that wrote it, or invalidate() the key`,
      )
    }
  }
}

function withHeader(kind: string, bytes: Buffer): Buffer {
  return Buffer.concat([Buffer.from(HEADER + kind), bytes])
}

function kindOf(bytes: Buffer): string | undefined {
  const start = bytes.toString('latin1', 0, HEADER.length + 1)
  return start.startsWith(HEADER) ? start.slice(HEADER.length) : undefined
}

function unpack(bytes: Buffer): Buffer | null {
  const kind = kindOf(bytes)
  const body = bytes.subarray(HEADER.length + 1)
  if (kind === KIND.gzip) return gunzipSync(body, { maxOutputLength: MAX_BYTES })
  return kind === KIND.missing ? null : kind === KIND.verbatim ? body : bytes
}

/**
 * Freezes plain objects and arrays throughout. False if it met something else, such as a Buffer or a Date.
 * `reached` is for values that may have cycles.
 */
function freeze(root: unknown, reached: Set<unknown> | undefined): boolean {
  let whole = true
  const left = [root]
  while (left.length > 0) {
    const value = left.pop()
    if (typeof value !== 'object' || value === null || reached?.has(value)) continue
    reached?.add(value)
    if (reached && !PLAIN.includes(Object.getPrototypeOf(value))) {
      whole = false
      continue
    }
    for (const part of Array.isArray(value) ? value : Object.values(value)) {
      if (typeof part === 'object') left.push(part)
    }
    Object.freeze(value)
  }
  return whole
}
