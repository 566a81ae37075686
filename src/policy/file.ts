import { readFileSync, statSync } from 'node:fs'
import { createRequire } from 'node:module'
import type * as Yaml from 'yaml'
import { shown } from './fields.ts'
import { Policy } from './policy.ts'
import { type FieldPath, invalidPolicy, type Origin, policySchema } from './schema.ts'

export const MAX_FILE_BYTES = 1024 * 1024

/** Reads a YAML or JSON policy file. Throws INVALID_POLICY with the line, the field and the fix. */
export function readPolicyFile(path: string): Policy {
  const { input, origin } = parsePolicyText(readPolicyText(path), path)
  return new Policy(input, origin)
}

/** What the text holds, not yet checked against the schema, and the line of each field. `path` is for messages. */
export function parsePolicyText(text: string, path?: string): { input: unknown; origin: Origin } {
  // Loaded on first use: most applications never read a file, and the parser would slow their start.
  const yaml: typeof Yaml = createRequire(import.meta.url)('yaml')
  const lines = new yaml.LineCounter()
  const document = yaml.parseDocument(text, {
    lineCounter: lines,
    prettyErrors: false,
    merge: true,
  })
  const lineAt = (offset: number): number => lines.linePos(offset).line
  const refuse = (offset: number, problem: string): never => {
    throw invalidPolicy([`line ${lineAt(offset)}: ${problem}`], path)
  }

  const [error] = [...document.errors, ...document.warnings]
  if (error) refuse(error.pos[0], explain(error, text.split('\n')[lineAt(error.pos[0]) - 1] ?? ''))
  if (document.contents === null) throw invalidPolicy(['the file is empty; write "rules: []" for none'], path)

  yaml.visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) refuse(alias.range?.[0] ?? 0, `"*" starts a YAML alias${QUOTE_HINT}`)
    },
    Map(_, map) {
      const seen = new Set<unknown>()
      for (const { key } of map.items) {
        if (!yaml.isScalar(key) || typeof key.value !== 'string') continue
        key.value = FIELD_NAMES.get(key.value.toLowerCase()) ?? key.value
        if (seen.has(key.value)) refuse(key.range?.[0] ?? 0, `${key.value} is given twice; keep one`)
        seen.add(key.value)
      }
    },
  })

  const lineOf = (field: FieldPath): number | undefined => {
    const node = document.getIn(field, true)
    if (yaml.isNode(node) && node.range) return lineAt(node.range[0])
    return field.length > 0 ? lineOf(field.slice(0, -1)) : undefined
  }
  return { input: attempt(path, () => document.toJS()), origin: { name: path, lineOf } }
}

const QUOTE_HINT = '; put a glob that starts with * in quotes'

/** Quotes the line, because the parser seldom names the cause, which may be a character that does not show. */
function explain({ code, message }: Yaml.YAMLError, line: string): string {
  if (code === 'MULTIPLE_DOCS') return 'a second YAML document starts here; a file holds one policy'
  const quoted = shown(line.replace(/\r$/, '')).replace(
    /(?! )[\p{Z}\p{Cf}]/gu,
    (char) => `\\u${(char.codePointAt(0) as number).toString(16).padStart(4, '0')}`,
  )
  if (code === 'BAD_ALIAS') return `${message}, in ${quoted}${QUOTE_HINT}`
  if (/^\s*\/[/*]/.test(line)) return `${quoted} is not a comment here; start a comment with #`
  if (/^\s*```/.test(line)) return `${quoted} is a Markdown fence; keep only what is between the fences`
  if (/\r./.test(line)) return 'a line ends with a bare CR; save the file with LF or CRLF line ends'
  if (/^[\s-]*(\w+: +)?\{\w+\}/.test(line))
    return `${message}, in ${quoted}; put text that starts with { in quotes`
  return `${message}, in ${quoted}${/^[\s-]*\w+:\S/.test(line) ? '; put a space after the colon' : ''}`
}

export function readPolicyText(path: string): string {
  return attempt(path, () => {
    const file = statSync(path)
    if (!file.isFile()) throw new Error('it is not a regular file')
    if (file.size > MAX_FILE_BYTES) throw new Error('the file is larger than the limit of 1 MB')
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(path))
  })
}

function attempt<T>(path: string | undefined, step: () => T): T {
  try {
    return step()
  } catch (error) {
    throw invalidPolicy([(error as Error).message], path)
  }
}

/** Every field name in the schema by its lower case, since files are typed without a type checker. */
const FIELD_NAMES = new Map(
  [...fieldNames(policySchema), 'target', 'service', 'deployment'].map((name) => [name.toLowerCase(), name]),
)

function fieldNames(schema: unknown): string[] {
  const def = (schema as { def?: Record<string, unknown> } | undefined)?.def
  if (!def) return []
  const fields = Object.entries(def.shape ?? {}).flatMap(([name, field]) => [name, ...fieldNames(field)])
  const inner = [def.innerType, def.element, def.out, ...((def.options as unknown[] | undefined) ?? [])]
  return [...fields, ...inner.flatMap(fieldNames)]
}
