import { isUtf8 } from 'node:buffer'

/**
 * Redis names keys with bytes. Inside Heatsink a key is a string: its UTF-8 text, with each byte that is not
 * part of a valid character stored as the lone surrogate 0xdc00 + byte. Text never holds a lone surrogate, so
 * two different byte strings never get the same name.
 */
export type Key = string

export type Argument = string | Buffer

/** Longer names go straight to Redis and are not followed by name. */
export const MAX_KEY_LENGTH = 1024

const BYTE_BASE = 0xdc00
const ESCAPED_FORM = /^"(?:[ !#-[\]-~]|\\x[0-9a-fA-F]{2})*"$/

/** Of a name that is not text and is too long to follow, only enough is decoded to show that it is. */
export function toKey(name: Argument): Key {
  return decode(name, MAX_KEY_LENGTH)
}

/** As `toKey`, but never cut short, so that a command can name the key. */
export function wholeKey(name: Argument): Key {
  return decode(name, Number.POSITIVE_INFINITY)
}

function decode(name: Argument, enough: number): Key {
  // A client sends a lone surrogate as U+FFFD, so that is the key that Redis sees.
  if (typeof name === 'string') return name.toWellFormed()
  if (isUtf8(name)) return name.toString()
  let key = ''
  for (let at = 0; at < name.length && key.length <= enough; ) {
    const byte = name[at] as number
    const char = name.subarray(at, at + (byte < 0xc0 ? 1 : byte < 0xe0 ? 2 : byte < 0xf0 ? 3 : 4))
    const valid = isUtf8(char)
    key += valid ? char.toString() : String.fromCharCode(BYTE_BASE + byte)
    at += valid ? char.length : 1
  }
  return key
}

/** The key as a command argument. */
export function toArgument(key: Key): Argument {
  if (key.isWellFormed()) return key
  // Latin-1 keeps the low byte of a code unit, which undoes the offset.
  return Buffer.concat([...key].map((char) => Buffer.from(char, char.isWellFormed() ? 'utf8' : 'latin1')))
}

/**
 * Text prints as it is. Other names print in double quotes with `\xNN` escapes, which redis-cli also reads,
 * and so does text that would be mistaken for that form.
 */
export function printKey(key: Key): string {
  if (key.isWellFormed() && !isEscaped(key)) return key
  const bytes = Buffer.from(toArgument(key)).toString('latin1')
  return `"${bytes.replace(/[^ !#-[\]-~]/g, (c) => `\\x${c.charCodeAt(0).toString(16).padStart(2, '0')}`)}"`
}

/** The inverse of `printKey`. */
export function parseKey(printed: string): Key {
  if (!isEscaped(printed)) return toKey(printed)
  const bytes = printed
    .slice(1, -1)
    .replace(/\\x(..)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)))
  return wholeKey(Buffer.from(bytes, 'latin1'))
}

function isEscaped(text: string): boolean {
  return text.includes('\\x') && ESCAPED_FORM.test(text)
}

/**
 * A copy that is safe to keep. A string cut from a larger one, such as a request body, would keep all of that
 * alive. A property name is a flat string of its own, and compares by address.
 */
export function detach(text: string): string {
  return Object.keys({ [text]: 0 })[0] as string
}
