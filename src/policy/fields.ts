import * as z from 'zod/mini'
import { parseDuration, parsePercent, parseSize } from './units.ts'

/** The building blocks of the policy schema. Each message completes "<field> ..." and names the fix. */

export function shown(value: unknown): string {
  if (value === undefined || value === null) return 'nothing'
  if (Array.isArray(value)) return 'a list'
  if (typeof value === 'object') return 'an object'
  if (typeof value === 'function') return 'a function'
  return typeof value === 'string' ? JSON.stringify(value.slice(0, 80)) : String(value)
}

export function expecting(what: string): { error: (issue: { input?: unknown }) => string } {
  return { error: (issue) => `must be ${what}, but is ${shown(issue.input)}` }
}

/** A field that is read by a function, which returns `undefined` for a value that it refuses. */
export function parsed<T>(what: string, parse: (value: unknown) => T | undefined): z.ZodMiniType<T, unknown> {
  return z.pipe(
    z.custom((value) => parse(value) !== undefined, expecting(what)),
    z.transform((value) => parse(value) as T),
  )
}

function within(value: number | undefined, min: number, max: number): number | undefined {
  return value !== undefined && value >= min && value <= max ? value : undefined
}

export const duration: z.ZodMiniType<number, unknown> = parsed(
  'a duration of at least 1ms with its unit (ms, s, m, h or d), such as "500ms" or "15s"',
  (value) => within(parseDuration(value), 1, Number.MAX_SAFE_INTEGER),
)

export const size: z.ZodMiniType<number, unknown> = parsed(
  'a size above zero with its unit (B, KB, MB or GB), such as "64MB"',
  (value) => within(parseSize(value), 1, Number.MAX_SAFE_INTEGER),
)

export const percent: z.ZodMiniType<number, unknown> = parsed(
  'a percentage above 0% and up to 100%, such as "10%"',
  (value) => within(parsePercent(value), Number.MIN_VALUE, 1),
)

export function count(min: number, max: number): z.ZodMiniType<number, unknown> {
  return parsed(`a whole number from ${min} to ${max}`, (value) =>
    Number.isInteger(value) ? within(value as number, min, max) : undefined,
  )
}

export function oneOf<Word extends string>(...words: Word[]): z.ZodMiniType<Word, unknown> {
  return parsed(`one of ${words.join(', ')}`, (value) => words.find((word) => word === value))
}

export const flag: z.ZodMiniDefault<z.ZodMiniBoolean> = z._default(
  z.boolean(expecting('true or false')),
  false,
)

/** An object that refuses unknown fields, and suggests the nearest known one. */
export function section<Shape extends z.core.$ZodLooseShape>(
  shape: Shape,
): z.ZodMiniObject<Shape, z.core.$strict> {
  const known = Object.keys(shape)
  return z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? issue.keys
            .slice(0, 5)
            .map((name) => `has the unknown field ${shown(name)}; ${suggest(name, known)}`)
            .join(', and ')
        : `must be an object with fields such as ${known[0]}, but is ${shown(issue.input)}`,
  })
}

/** The name is the field's, or a likely misspelling of it. */
export function resembles(name: string, field: string): boolean {
  const typed = name.toLowerCase().replace(/[-_ ]/g, '').slice(0, 40)
  return withinEdits(typed, field.toLowerCase(), field.length > 4 ? 2 : 1)
}

const MISPLACED = new Map([
  ['match', 'put it in a rule, inside rules: [...]'],
  ['maxStale', 'put it in a rule, inside rules: [...]'],
  ['copies', 'put it in a rule, inside rules: [...]'],
  ['target', "only a rule in the server's policy takes it"],
  ['service', "put it in target: { ... }, which a rule in the server's policy takes"],
  ['deployment', "put it in target: { ... }, which a rule in the server's policy takes"],
  ['policyFile', 'only attach() takes it'],
  ['ttl', 'the time for which a value may be served from memory is "maxStale"'],
])

function suggest(name: string, known: string[]): string {
  const hint = MISPLACED.get(name)
  if (hint) return hint
  const near = known.find((field) => resembles(name, field))
  return near ? `did you mean "${near}"?` : `the fields are ${known.join(', ')}`
}

function withinEdits(a: string, b: string, edits: number): boolean {
  if (a === '' || b === '') return a.length + b.length <= edits
  const [restA, restB] = [a.slice(1), b.slice(1)]
  if (a[0] === b[0]) return withinEdits(restA, restB, edits)
  if (edits === 0) return false
  return (
    withinEdits(restA, b, edits - 1) ||
    withinEdits(a, restB, edits - 1) ||
    withinEdits(restA, restB, edits - 1)
  )
}
