type Token = typeof ANY_RUN | ((char: string) => boolean)

const ANY_RUN = Symbol('*')
const TOKEN = /\\.|\[(?:\\.|[^\]\\])+\]|./gsu
const CLASS_ITEM = /(\\.|.)(?:-(\\.|.))?/gsu

export type Matcher = (text: string) => boolean

/** The text that every match starts with. */
export function literalPrefix(glob: string): string {
  return /^[^*?[\\]*/.exec(glob)?.[0] ?? ''
}

export function escapeGlob(text: string): string {
  return text.replace(/[*?[\]\\]/g, '\\$&')
}

/** The one text that a glob without wildcards matches. */
export function literalOf(glob: string): string | undefined {
  return /^(?:\\.|[^*?[\\])*$/su.test(glob) ? glob.replace(/\\(.)/gsu, '$1') : undefined
}

/** The `match` of a rule for this key alone. Also escapes what the schema would take for a mistake. */
export function globFor(key: string): string {
  return escapeGlob(key).replace(/^[\^“”‘’]|\{(?=(?:id|name|rest)\})/g, '\\$&')
}

/** The glob for a template's keys. A wrong guess would make other data stale, so only ids vary, never names. */
export function globOfIds(template: string): string | undefined {
  if (/^\{|\{(name|rest|other)\}/.test(template)) return undefined
  return template
    .split(/\{[^{}]*\}/)
    .map(escapeGlob)
    .join('*')
}

/** Why a glob cannot be compiled, if it cannot. */
export function globProblem(glob: string): string | undefined {
  const parts = glob.match(TOKEN) ?? ([] as string[])
  if (parts.includes('[')) return 'has a "[" that opens no character class; write \\[ to match the character'
  if (parts.includes('\\')) return 'ends in a backslash; write \\\\ to match the character'
  return undefined
}

/**
 * Compiles a glob in the syntax of KEYS: `*`, `?`, `[abc]`, `[a-z]`, `[^a]` and `\` to escape. A regular
 * expression would backtrack once per star; this takes at most pattern length x key length steps.
 */
export function compileGlob(glob: string): Matcher {
  const prefix = literalPrefix(glob)
  const rest = glob.slice(prefix.length)
  if (rest === '') return (text) => text === prefix
  if (rest === '*') return (text) => text.startsWith(prefix)
  if (!/[?[\\]/.test(rest) && glob.isWellFormed()) return compileStars(glob.split('*'))
  const tokens = (rest.match(TOKEN) ?? []).map(compileToken)
  return (text) => text.startsWith(prefix) && matches(tokens, [...text.slice(prefix.length)])
}

/** For the text around the stars, the earliest place of each piece is as good as any. */
function compileStars(pieces: string[]): Matcher {
  const [first, last, middle] = [pieces[0] as string, pieces.at(-1) as string, pieces.slice(1, -1)]
  return (text) => {
    if (!text.startsWith(first) || !text.endsWith(last)) return false
    let at = first.length
    for (const piece of middle) {
      const found = text.indexOf(piece, at)
      if (found < 0) return false
      at = found + piece.length
    }
    return at <= text.length - last.length
  }
}

function compileToken(part: string): Token {
  if (part === '*') return ANY_RUN
  if (part === '?') return () => true
  if (part.startsWith('[') && part.length > 1) return compileClass(part.slice(1, -1))
  const literal = withoutEscape(part)
  return (char) => char === literal
}

function compileClass(body: string): Token {
  const negated = body.startsWith('^')
  const ranges = [...body.slice(negated ? 1 : 0).matchAll(CLASS_ITEM)].map(
    ([, from = '', to = from]) => [withoutEscape(from), withoutEscape(to)].sort() as [string, string],
  )
  return (char) => ranges.some(([from, to]) => char >= from && char <= to) !== negated
}

function withoutEscape(part: string): string {
  return part.length > 1 && part.startsWith('\\') ? part.slice(1) : part
}

function matches(tokens: Token[], chars: string[]): boolean {
  let at = 0
  let afterStar = -1
  let starEnd = 0
  for (let i = 0; i < chars.length; ) {
    const token = tokens[at]
    if (token === ANY_RUN) {
      afterStar = ++at
      starEnd = i
    } else if (token?.(chars[i] as string)) {
      at++
      i++
    } else if (afterStar < 0) {
      return false
    } else {
      at = afterStar
      i = ++starEnd
    }
  }
  while (tokens[at] === ANY_RUN) at++
  return at === tokens.length
}
