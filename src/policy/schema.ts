import * as z from 'zod/mini'
import { HeatsinkError } from '../base/errors.ts'
import { MAX_KEY_LENGTH } from '../redis/key.ts'
import { count, duration, expecting, flag, parsed, percent, section, size } from './fields.ts'
import { globProblem } from './glob.ts'

import { overloadFields } from './overload.ts'

const MAX_LIST = 1000
const MAX_PROBLEMS = 10
const MAX_COPIES = 1000
const MAX_REBUILD_MS = 10_000

const pattern = (what: string): z.ZodMiniString<string> =>
  z.string(expecting(what)).check(z.minLength(1, expecting(what)), z.maxLength(MAX_KEY_LENGTH, 'is too long'))

function list<Item extends z.ZodMiniType>(item: Item): z.ZodMiniType<z.output<Item>[], unknown> {
  const bounded = z
    .array(z.unknown(), expecting('a list (write [] for none)'))
    .check(z.maxLength(MAX_LIST, `has more than ${MAX_LIST} items; cover several with one pattern`))
  return z.prefault(z.pipe(bounded, z.array(item) as z.ZodMiniType<z.output<Item>[], unknown[]>), [])
}

/** Also refuses what is a valid glob but surely not the one that was meant. */
function matchProblem(glob: string): string | undefined {
  const [placeholder] = /(?<!\\)\{(id|name|rest)\}/.exec(glob) ?? []
  if (placeholder)
    return `is a template, not a glob; write * for ${placeholder}, or \\${placeholder} to match that text`
  if (/^[“”‘’]/.test(glob)) return 'starts with a curly quote; use straight quotes'
  if (/^\^|\.\*\$$/.test(glob)) return 'looks like a regular expression; write a glob such as "product:*"'
  return globProblem(glob)
}

const copies = parsed(`"auto", or how many places serve reads, from 1 to ${MAX_COPIES}`, (value) => {
  if (typeof value === 'string') return value.toLowerCase() === 'auto' ? ('auto' as const) : undefined
  return count(1, MAX_COPIES).safeParse(value).data
})

const rule = section({
  match: pattern('a glob such as "product:*"').check(
    z.refine((glob) => !matchProblem(glob), { error: (issue) => matchProblem(String(issue.input)) }),
  ),
  maxStale: z.optional(duration),
  exact: flag,
  pin: flag,
  observe: flag,
  hide: flag,
  copies: z.optional(copies),
  local: z.optional(z.boolean(expecting('true or false'))),
  ...overloadFields,
  rebuild: z.optional(
    duration.check(z.refine((ms) => ms <= MAX_REBUILD_MS, 'must be at most 10s, since clients wait for it')),
  ),
  split: flag,
  livesOn: z.optional(pattern('the name of a dedicated Redis')),
  copiesOn: z.optional(pattern('the name of a dedicated Redis')),
}).check(
  z.refine(
    ({ exact, staleIfError }) => !exact || staleIfError === undefined,
    'has both exact and staleIfError; keep exact to forbid stale answers, or staleIfError to allow them',
  ),
  z.refine(
    ({ match: _, livesOn, hide: __, local, ...others }) =>
      livesOn === undefined || (local === undefined && isBlank(others)),
    'has livesOn beside other remedies; attach the dedicated client, and give those to its own policy',
  ),
  z.refine(
    ({ split, maxStale, staleIfError, breaker, rebuild }) =>
      !split || isBlank({ maxStale, staleIfError, breaker, rebuild }),
    'has split beside maxStale, staleIfError, breaker or rebuild; a split key is always read from its buckets, so remove those',
  ),
  z.refine(
    ({ exact, maxStale }) => !exact || maxStale === undefined,
    'has both exact and maxStale; keep exact to forbid stale answers, or maxStale to allow them',
  ),
  z.refine(
    ({ copies, copiesOn, maxStale }) => (copies ?? copiesOn) === undefined || maxStale !== undefined,
    'has copies but no maxStale; a copy can be behind its original, so say by how much, such as maxStale: "1s"',
  ),
  z.refine(
    ({ observe, maxStale, limit, breaker, guard }) =>
      !observe || !isBlank({ maxStale, limit, breaker, guard }),
    'has observe but nothing to observe; add the maxStale, limit, breaker or guard that you want to try',
  ),
)

const hot = section({
  perSecond: z.prefault(count(1, 1e9), 100),
  share: z.prefault(percent, '10%'),
  bytesPerSecond: z.prefault(size, '5MB'),
  coolAfter: z.prefault(duration, '5s'),
  maxKeys: z.prefault(count(16, 100_000), 4096),
})
const big = section({ bytes: z.prefault(size, '100KB'), elements: z.prefault(count(1, 1e9), 5000) })
const cache = section({ maxBytes: z.prefault(size, '64MB'), maxEntries: z.prefault(count(1, 1e6), 10_000) })

const perCopy = section({
  readsPerSecond: z.prefault(count(1, 1e9), 20_000),
  bytesPerSecond: z.prefault(size, '50MB'),
})

const policy = section({
  rules: list(rule),
  templates: list(pattern('a template such as "user:{name}:cart", in quotes')),
  bypass: flag,
  hot: z.prefault(hot, {} as z.input<typeof hot>),
  big: z.prefault(big, {} as z.input<typeof big>),
  cache: z.prefault(cache, {} as z.input<typeof cache>),
  perCopy: z.prefault(perCopy, {} as z.input<typeof perCopy>),
  version: z.optional(z.literal(1, expecting('1, the only format that this release reads'))),
})

/** A valid policy with its defaults filled in. Durations are milliseconds and sizes are bytes. */
export type Settings = z.output<typeof policy>
export type Rule = z.output<typeof rule>

/** Such a rule applies beside the first match, and never takes its place. */
export function onlyHides({ match: _, hide, ...others }: Rule): boolean {
  return hide && isBlank(others)
}

function isBlank(fields: object): boolean {
  return Object.values(fields).every((value) => value === undefined || value === false)
}

export const policySchema: z.ZodMiniType<Settings> = policy

export type FieldPath = readonly PropertyKey[]

/** Where a policy came from, for error messages. */
export interface Origin {
  name: string | undefined
  lineOf(path: FieldPath): number | undefined
}

export function parseSettings(input: unknown, origin?: Origin): Settings {
  const result = policy.safeParse(input)
  if (result.success) return result.data
  throw invalidPolicy(problemsOf(result.error.issues, origin), origin?.name)
}

export function problemsOf(issues: readonly z.core.$ZodIssue[], origin?: Origin): string[] {
  const problems = issues.slice(0, MAX_PROBLEMS).map((issue) => {
    const unknown = issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 1) : []
    const line = origin?.lineOf([...issue.path, ...unknown])
    return `${line ? `line ${line}: ` : ''}${z.core.toDotPath(issue.path) || 'the policy'} ${issue.message}`
  })
  if (issues.length > MAX_PROBLEMS) problems.push(`and ${issues.length - MAX_PROBLEMS} more`)
  return problems
}

/** Each problem starts with "line N: " where the line is known. */
export type InvalidPolicy = HeatsinkError & { problems: string[] }

export function invalidPolicy(problems: string[], file?: string): InvalidPolicy {
  const body = problems.length === 1 ? ` ${problems[0]}` : problems.map((line) => `\n  - ${line}`).join('')
  const error = new HeatsinkError('INVALID_POLICY', `Invalid policy${file ? ` in ${file}` : ''}:${body}`)
  return Object.assign(error, { problems })
}
