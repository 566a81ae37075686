import type { Wire } from './wire.ts'

const WORD = /([^ \t\r\n"']*)(?:"((?:[^"\\]|\\.)*)"|'((?:\\'|\\(?!')|[^'\\])*)')?(?:[ \t\r\n]+|$)/sy
const ESCAPES: Record<string, string> = { n: '\n', r: '\r', t: '\t', b: '\b', a: '\x07' }

const unescaped = (_: string, hex: string | undefined, char: string): string =>
  hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (ESCAPES[char] ?? char)

/** The words of a command as typed into telnet, or `undefined` if its quotes do not pair up. */
export function splitInline(line: Wire): Wire[] | undefined {
  const words: Wire[] = []
  for (WORD.lastIndex = line.search(/[^ \t\r\n]|$/); WORD.lastIndex < line.length; ) {
    const [, bare, double = '', single = ''] = WORD.exec(line) ?? []
    if (bare === undefined) return undefined
    words.push(
      bare + double.replace(/\\(?:x([0-9a-fA-F]{2})|(.))/gs, unescaped) + single.replaceAll("\\'", "'"),
    )
  }
  return words
}
