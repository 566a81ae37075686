const RULES = /^["']?rules["']?\s*:\s*(\[\s*\])?\s*(#.*)?$/i
const ITEM = /^( *)- /

const linesOf = (text: string): string[] =>
  text
    .replace(/^\ufeff/, '')
    .trimEnd()
    .split(/\r?\n/)
const indentOf = (lines: string[]): string | undefined =>
  lines.map((line) => ITEM.exec(line)?.[1]).find((found) => found !== undefined)

function addToJson(text: string, rules: readonly object[]): string | undefined {
  try {
    const policy = JSON.parse(text)
    const field = Object.keys(policy).find((name) => /^rules$/i.test(name)) ?? 'rules'
    return `${JSON.stringify({ ...policy, [field]: [...(policy[field] ?? []), ...rules] }, null, 2)}\n`
  } catch {
    return undefined
  }
}

/**
 * A policy's text with a template's rules after its own, which therefore still win. It works on lines, so
 * that comments and layout stay. Undefined where the rules are written in a way that this cannot extend.
 */
export function addRules(
  text: string,
  template: { text: string; rules: readonly object[] },
): string | undefined {
  if (text.trim().startsWith('{')) return addToJson(text.trim(), template.rules)
  const lines = text.trim() ? linesOf(text) : []
  if (!lines.some((line) => /^\s*["']?rules["']?\s*:/i.test(line))) lines.push('rules:')
  const head = lines.findIndex((line) => RULES.test(line))
  if (head < 0) return undefined
  lines[head] = (lines[head] as string).replace(/(?<=^[^#]*:)\s*\[\s*\]/, '')

  const next = lines.findIndex((line, index) => index > head && /^([^\s#-]|---)/.test(line))
  let end = next < 0 ? lines.length : next
  // Blank lines and comments before the next field belong to that field.
  while (/^(#|$)/.test(lines[end - 1] as string)) end--
  const own = lines.slice(head + 1, end)
  if (indentOf(own) === undefined && own.some((line) => /^\s*[^\s#]/.test(line))) return undefined

  const whole = linesOf(template.text)
  const added = whole.slice(whole.findIndex((line) => RULES.test(line)) + 1)
  const [from, to] = [indentOf(added) ?? '', indentOf(own) ?? '  ']
  lines.splice(
    end,
    0,
    ...added.map((line) => (line.startsWith(from) && line ? to + line.slice(from.length) : line)),
  )
  return `${lines.join('\n')}\n`
}
