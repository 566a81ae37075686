import { printCount as count, plural, printSize } from '../../base/print.ts'
import { showKey } from '../text.ts'
import { listedKeys } from './report.ts'
import type { Comparison, ReportedKey, ScanReport, Usage } from './types.ts'

/** One table of a report as plain text, for the terminal and the page alike. */
export interface Section {
  title: string
  columns: { title: string; numeric: boolean }[]
  rows: string[][]
}

/** A title that starts with `#` marks a column of figures. */
type Columns<Row> = Record<string, ((row: Row) => string) | false>

const signed = (value: number, print: (value: number) => string) => (value > 0 ? '+' : '') + print(value)
const time = (ms: number) => new Date(ms).toJSON()?.replace(/T(.{8}).*/, ' $1 UTC') ?? 'the far future'
const keysOf = (keys: number) => plural(keys, 'key')

function span(ms: number): string {
  const units = Object.entries({ d: 8.64e7, h: 3.6e6, m: 60_000 })
  const [unit, length] = units.find(([, each]) => ms >= 2 * each) ?? ['s', 1000]
  return ms < 0 ? 'expired' : `${count(Math.round(ms / length))}${unit}`
}

function section<Row>(title: string, rows: Row[], columns: Columns<Row>): Section[] {
  const used = Object.entries(columns).flatMap(([name, cell]) => (cell ? { name, cell } : []))
  if (!rows.length) return []
  return [
    {
      title,
      columns: used.map(({ name }) => ({ title: name.replace('#', ''), numeric: name.startsWith('#') })),
      rows: rows.map((row) => used.map(({ cell }) => cell(row))),
    },
  ]
}

export function summaryOf(report: ScanReport): string[] {
  const { thresholds, noTtl, match } = report
  const limits = `strings from ${printSize(thresholds.stringBytes)}, collections from ${count(thresholds.elements)} elements or ${printSize(thresholds.collectionBytes)}`
  return [
    `${keysOf(report.keys)}${match ? ` matching ${match}` : ''}, ${printSize(report.bytes)}, at ${time(report.at)}`,
    `Big: ${keysOf(report.bigKeys)} (${limits})`,
    `No TTL: ${keysOf(noTtl.keys)}, ${printSize(noTtl.bytes)}`,
  ]
}

/** The listed keys that have remedies, the huge ones first. */
export function keysToFix(report: ScanReport): ReportedKey[] {
  const listed = listedKeys(report)
  return ['huge', 'big'].flatMap((grade) => listed.filter((key) => key.grade === grade))
}

export function describeKey({ grade, type, bytes, elements }: ReportedKey): string {
  return `${grade} ${type}, ${printSize(bytes)}${elements && type !== 'string' ? `, ${count(elements)} elements` : ''}`
}

export function sectionsOf(report: ScanReport, limit: number): Section[] {
  const severalNodes = report.nodes.length > 1
  const key: Columns<ReportedKey> = {
    Key: (row) => showKey(row.key),
    '#Db': report.dbs.some(({ db }) => db) && ((row) => String(row.db)),
    Type: (row) => row.type,
    '#Memory': (row) => (row.estimated ? '~' : '') + printSize(row.bytes),
    '#Elements': (row) => (row.elements === null ? '?' : count(row.elements)),
    '#TTL': (row) => (row.expiresAt === null ? 'none' : span(row.expiresAt - report.at)),
    '#Idle': report.biggest.some((row) => row.idleSeconds) && ((row) => span((row.idleSeconds ?? 0) * 1000)),
    Node: severalNodes && ((row) => row.node),
    Grade: (row) => (row.grade === 'fine' ? '' : row.grade),
  }
  const usage: Columns<Usage> = {
    '#Keys': (row) => count(row.keys),
    '#Memory': (row) => printSize(row.bytes),
    '#Share': (row) => `${((100 * row.bytes) / (report.bytes || 1)).toFixed(1)}%`,
  }
  const { templates, noTtl, nodes } = report
  const shown = templates.length > limit ? ` (${limit} of ${count(templates.length)})` : ''
  const sameKeys = noTtl.biggest.every((row, index) => row.key === report.biggest[index]?.key)
  return [
    ...section('Biggest keys', report.biggest, key),
    ...section('Most elements', report.longest, key),
    ...section('Most used, by LFU counter (logarithmic, up to 255)', report.hottest, {
      '#LFU': (row) => String(row.frequency),
      ...key,
    }),
    ...section(`Memory by template${shown}`, templates.slice(0, limit), {
      Template: (row) => row.template,
      ...usage,
      '#Average': (row) => printSize(row.bytes / row.keys),
      '#No TTL': (row) => count(row.noTtlKeys),
    }),
    ...section('Memory by type', report.types, { Type: (row) => row.type, ...usage }),
    ...section('Memory by db', report.dbs.length > 1 ? report.dbs : [], {
      Db: (row) => String(row.db),
      ...usage,
    }),
    ...section('Memory by node', nodes, {
      Node: (row) => row.node + (row.complete ? '' : ' (partial)'),
      ...usage,
      Server: (row) => row.server ?? '?',
      'Read from': nodes.some((row) => row.replica) && ((row) => row.replica ?? 'itself'),
    }),
    ...section('Heaviest slots', report.slots, { Slot: (row) => String(row.slot), ...usage }),
    ...section('Biggest keys with no TTL', sameKeys ? [] : noTtl.biggest, key),
    ...section('Bunched expiries: add jitter to these TTLs', report.expiryBunches, {
      From: (row) => time(row.at),
      '#In': (row) => span(row.at - report.at),
      '#Within': (row) => `${row.seconds}s`,
      '#Keys': (row) => count(row.keys),
      Mostly: (row) => row.template ?? '',
    }),
  ]
}

export function growthOf({ since, keysGrowth, bytesGrowth, caveats }: Comparison): string[] {
  return [
    `Since ${time(since)}: ${signed(keysGrowth, count)} keys, ${signed(bytesGrowth, printSize)}`,
    ...caveats,
  ]
}

export function growthSections({ templates, keys }: Comparison, limit: number): Section[] {
  const change: Columns<Comparison['keys' | 'templates'][number]> = {
    '#Before': (row) => (row.bytesBefore === null ? 'not listed' : printSize(row.bytesBefore)),
    '#Now': (row) => printSize(row.bytes),
    '#Growth': (row) => (row.growth === null ? '?' : signed(row.growth, printSize)),
  }
  return [
    ...section('Growth by template', templates.slice(0, limit), {
      Template: (row) => row.template,
      ...change,
      '#Keys': (row) => signed(row.keys - row.keysBefore, count),
    }),
    ...section('Growth by key', keys.slice(0, limit), {
      Key: (row) => showKey(row.key),
      '#Db': keys.some(({ db }) => db) && ((row) => String(row.db)),
      ...change,
    }),
  ]
}
