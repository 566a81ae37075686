import { globFor } from '../../policy/glob.ts'
import { type Key, MAX_KEY_LENGTH, parseKey, printKey, toKey } from '../../redis/key.ts'
import { ApiError } from '../http/errors.ts'

export const MAX_KEYS = 1000

/** What `trim` takes, and the marks that chat programs and spreadsheets leave. */
const EDGES = /^[\s\u200b\u200e\u200f\u2060]+|[\s\u200b\u200e\u200f\u2060]+$/g
/** A bullet, or a number as in a list or in the output of redis-cli. */
const BULLET = /^(?:[-*•]|\d+[.)])\s+/
const NOT_A_KEY = /^(?:#(?:\s|$)|```|sep=.$|["']?(?:redis )?keys?(?: names?)?:?["']?[,;]*$)/i
const QUOTED = /"(?:\\.|[^"\\])*"|'[^']*'|`[^`]*`|“[^”]*”|‘[^’]*’/.source
const SEPARATORS = '\\s,;，；、'
const ITEM = new RegExp(`(${QUOTED})(?![^${SEPARATORS}])|[^${SEPARATORS}]+`, 'g')

/** The distinct keys of a list, or of text as people paste it. Throws where a line can be read in two ways. */
export function readKeyList(given: string | string[]): Key[] {
  const listed = typeof given === 'string' ? (asJsonList(given) ?? given) : given
  const keys = new Set(typeof listed === 'string' ? readLines(listed) : listed.map(parseKey))
  if (keys.size === 0) refuse('there is none; give one key on each line')
  if (keys.size > MAX_KEYS)
    refuse(
      `there are ${keys.size}, and a campaign takes ${MAX_KEYS}; cover the rest with a rule in the policy`,
    )
  for (const key of keys) {
    if (key === '') refuse('one is empty')
    if (globFor(key).length > MAX_KEY_LENGTH)
      refuse(`${shown(printKey(key))} is longer than the limit of ${MAX_KEY_LENGTH} characters`)
  }
  return [...keys]
}

function asJsonList(text: string): string[] | undefined {
  const trimmed = text.trim()
  if (!/^\[\s*["'\]]/.test(trimmed)) return undefined
  const list = parseJson(trimmed)
  if (Array.isArray(list) && list.every((key) => typeof key === 'string')) return list
  return refuse(
    'the text starts like a JSON list of strings but is not one; fix it, or give one key on each line',
  )
}

function readLines(text: string): Key[] {
  if (/[\0\ufffd]/.test(text)) refuse('the text has broken characters; save it as UTF-8')
  return text.split(/\r\n?|[\n\u2028]/).flatMap((raw, index) => {
    const where = `line ${index + 1}, ${shown(raw)},`
    // First, since trimming takes time by the square of a run of spaces.
    if (/[\s\u200b\u200e\u200f\u2060]{1000}/.test(raw)) refuse(`${where} is mostly spaces`)
    const line = raw.replace(EDGES, '')
    if (NOT_A_KEY.test(line)) return []
    const items = [...line.replace(BULLET, '').matchAll(ITEM)]
    // A colon is the sign of a whole key. Without it, the item may be the rest of one, or a remark.
    if (items.length > 1 && !items.every(([item, quoted]) => quoted ?? /.:./.test(item)))
      refuse(
        `${where} may be one key or several; put each key on a line of its own, in double quotes if it has a space or a comma`,
      )
    return items.map(([item, quoted]) => {
      if (quoted)
        return (
          unquote(quoted) ?? refuse(`${where} has an escape that is not understood; write a byte as \\xNN`)
        )
      if (/\*|^["'`“‘]/.test(item))
        refuse(
          `${where} has a * or an open quote; a campaign takes keys and not patterns, so list each, in double quotes if this is its name`,
        )
      return toKey(item)
    })
  })
}

/** Double quotes are read as in the printed form, or else as in JSON. */
function unquote(quoted: string): Key | undefined {
  if (!quoted.startsWith('"')) return toKey(quoted.slice(1, -1))
  const printed = parseKey(quoted)
  if (printed !== quoted) return printed
  const text = parseJson(quoted)
  return typeof text === 'string' ? toKey(text) : undefined
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text)
  } catch {
    return undefined
  }
}

function shown(text: string): string {
  return JSON.stringify(text.slice(0, 60))
}

function refuse(problem: string): never {
  throw new ApiError('INVALID_ARGUMENT', `keys: ${problem}.`)
}
