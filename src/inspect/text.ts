import { UNSEEN } from '../base/print.ts'
import { globFor } from '../policy/glob.ts'
import { type Key, MAX_KEY_LENGTH, parseKey, printKey, toArgument } from '../redis/key.ts'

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
