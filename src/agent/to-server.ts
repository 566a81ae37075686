/** Only the server loads these schemas. An agent takes their types. */
import * as z from 'zod'
import { BUCKETS } from '../engine/telemetry.ts'
import { MAX_KEY_LENGTH } from '../redis/key.ts'
import { REGISTERS } from './distinct.ts'
import {
  MAX_NAME_LENGTH,
  MAX_NODES,
  MAX_OVERLAYS,
  MAX_REPORTED_KEYS,
  MAX_TAG,
  MAX_TEMPLATES,
  PROTOCOL,
  RATE_COUNT,
} from './protocol.ts'

/** No sum of these can overflow. */
const MOST = 1e12
/** A byte of a name that is not text is printed as four characters, and a character has up to three bytes. */
const MAX_PRINTED_LENGTH = 12 * MAX_KEY_LENGTH + 2

const isAmount = (value: unknown): boolean => typeof value === 'number' && value >= 0 && value <= MOST

const areAmounts = (most: number) => (list: unknown) =>
  Array.isArray(list) && list.length <= most && list.every(isAmount)
const isText = (most: number) => (value: unknown) =>
  typeof value === 'string' && value.length <= most && value.isWellFormed()

const amount = z.custom<number>(isAmount)
const amounts = (most: number) => z.custom<number[]>(areAmounts(most))
const text = (most: number) => z.custom<string>(isText(most))

const name = text(MAX_NAME_LENGTH).refine((value) => /^\P{Cc}+$/u.test(value), 'must be a name')
const address = text(300).refine((value) => !value.includes('\0'))
const keyText = text(MAX_PRINTED_LENGTH)
const sentence = text(2000)

const hello = z.object({
  type: z.literal('hello'),
  protocol: z.literal(PROTOCOL),
  id: name,
  /** Stands for the agent when a rule targets a share of them. The workers of one proxy have the same. */
  cohort: name,
  kind: z.enum(['sdk', 'proxy']),
  service: name,
  deployment: name.optional(),
  host: name,
  pid: amount,
  version: name,
  nodes: z.array(address).max(MAX_NODES),
})

const status = z.object({
  type: z.literal('status'),
  appliedVersion: amount.nullable(),
  appliedRevision: text(MAX_NAME_LENGTH).nullable(),
  refusal: sentence.nullable(),
  warnings: z.array(z.object({ code: name, message: sentence, remedy: sentence })).max(32),
  warm: z
    .array(z.object({ overlay: name, loaded: amount, missing: amount, failed: amount }))
    .max(MAX_OVERLAYS),
})

const own = z.object({ type: z.literal('own'), policy: z.record(z.string(), z.unknown()) })

export const hotReason = z.enum(['rate', 'share', 'bandwidth', 'pinned', 'warm', 'fleet'])
export const cacheState = z.enum([
  'off',
  'observing',
  'filling',
  'cached',
  'transaction',
  'rewritten',
  'full',
  'refused',
  'member-ttl',
])

const copies = z.strictObject({
  wanted: amount,
  places: amount,
  shortfall: amount,
  nodes: z.array(address).max(MAX_NODES),
})
const routes = z.array(z.strictObject({ route: sentence, share: z.number().min(0).max(1) })).max(5)

/** What is not said is null, false, off or empty. */
export interface KeyRow {
  /** Printed. For a hidden key, its template, with a `tag`. */
  key: string
  tag?: number
  template: string
  node: string
  rates: number[]
  /** For a key that was drawn by lot, the accesses a second that it stands for. */
  estimate?: number
  reason?: z.output<typeof hotReason>
  big?: boolean
  latencyMs?: number
  valueBytes?: number
  elements?: number
  rule?: string
  cache?: z.output<typeof cacheState>
  copies?: z.output<typeof copies>
  /** The glob of a rule that would help. */
  suggestion?: string
  routes?: z.output<typeof routes>
}

type Check = (value: unknown) => boolean

/** A fleet sends rows by the hundred thousand a second, too many for a schema that copies each. */
function rows<Row>(checks: Record<keyof Row, Check>, required: (keyof Row & string)[], most: number) {
  const byField = new Map<string, Check>(Object.entries(checks))
  const isRow = (row: Record<string, unknown> | null): boolean => {
    for (const field in row) if (!byField.get(field)?.(row[field])) return false
    return required.every((field) => row?.[field] !== undefined)
  }
  return z.custom<Row[]>((list) => Array.isArray(list) && list.length <= most && list.every(isRow))
}

const isKeyText = isText(MAX_PRINTED_LENGTH)
const areRates = areAmounts(RATE_COUNT)
const isAmong = (words: unknown[]) => (value: unknown) => words.includes(value)

const keys = rows<KeyRow>(
  {
    key: isKeyText,
    tag: (value) => Number.isInteger(value) && isAmount(value) && (value as number) <= MAX_TAG,
    template: isKeyText,
    node: isText(300),
    rates: areRates,
    estimate: isAmount,
    reason: isAmong(hotReason.options),
    big: isAmong([true, false]),
    latencyMs: isAmount,
    valueBytes: isAmount,
    elements: isAmount,
    rule: isKeyText,
    cache: isAmong(cacheState.options),
    copies: (value) => copies.safeParse(value).success,
    suggestion: isKeyText,
    routes: (value) => routes.safeParse(value).success,
  },
  ['key', 'template', 'node', 'rates'],
  MAX_REPORTED_KEYS,
)

const groups = (most: number) =>
  rows<{ name: string; rates: number[] }>({ name: isKeyText, rates: areRates }, ['name', 'rates'], most)
/** Pairs of a bucket and its count. */
const histogram = amounts(2 * BUCKETS)

const health = z.object({
  queue: histogram,
  redis: histogram,
  loader: histogram,
  waiting: amount,
  timeouts: amount,
  /** Rates. Left out by an agent that has never fetched. */
  loads: z
    .object({
      fetches: amount,
      misses: amount,
      loads: amount,
      absent: amount,
      distinct: amounts(REGISTERS),
      templates: z.array(z.object({ name: keyText, loads: amount })).max(8),
    })
    .optional(),
})

const positive = z.number().positive().max(Number.MAX_SAFE_INTEGER)

const report = z.object({
  type: z.literal('report'),
  keys,
  templates: groups(MAX_TEMPLATES),
  nodes: groups(MAX_NODES),
  health,
  /** From the policy in force: the rates at which a key is hot, and those that one copy can serve. */
  limits: z.object({ hot: positive, hotBytes: positive, copy: positive, copyBytes: positive }),
})

/** Replaces these keys in the latest report. */
const jump = z.object({ type: z.literal('jump'), keys })

export const toServer = z.discriminatedUnion('type', [hello, status, own, report, jump])

export type Hello = z.output<typeof hello>
export type Status = z.output<typeof status>
export type HealthRow = z.output<typeof health>
export type Report = z.output<typeof report>
export type ToServer = z.output<typeof toServer>
