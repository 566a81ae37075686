import { globFor } from '../../policy/glob.ts'
import { type Key, MAX_KEY_LENGTH, parseKey, printKey, toArgument } from '../../redis/key.ts'

/** Control characters, line separators, and the marks that hide or reorder text. */
const UNSEEN = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}\u200b\u2060\ufeff]/gu

const escapeBytes = (text: Key) => Buffer.from(toArgument(text)).toString('hex').replace(/../g, '\\x$&')

/** Any text, with what a terminal would obey written as `\xNN`. */
export const visible = (text: string) => text.replace(UNSEEN, escapeBytes)

/** A printed key name, in the escaped form if it has unseen characters. Every command accepts the result. */
export function showKey(printed: string): string {
  const key = parseKey(printed)
  return key.search(UNSEEN) < 0 ? printKey(key) : `"${key.replace(/[^ !#-[\]-~]+/g, escapeBytes)}"`
}

/** One word for a POSIX shell. */
export function shellQuote(word: string): string {
  return /^[\w%+,./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`
}

/** A rule's `match` for this key and no other, as a YAML string. Nothing if no rule can name the key. */
export function matchFor(key: Key): string | undefined {
  const glob = globFor(key)
  if (glob === '' || glob.length > MAX_KEY_LENGTH) return undefined
  return JSON.stringify(glob).replace(
    /(?! )[\p{C}\p{Z}]/gu,
    (char) => `\\U${(char.codePointAt(0) as number).toString(16).padStart(8, '0')}`,
  )
}

const UNITS = ['B', 'KB', 'MB', 'GB', 'TB']

/** In powers of 1024, as sizes are read. */
export function printSize(bytes: number): string {
  const size = Math.abs(bytes)
  const power = size < 1024 ? 0 : Math.min(UNITS.length - 1, Math.floor(Math.log2(size) / 10))
  return `${(bytes / 1024 ** power).toFixed(power ? 1 : 0)} ${UNITS[power]}`
}

/** Rounded, with commas. Intl would add its start-up time to every command. */
export const printCount = (value: number) => String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',')
