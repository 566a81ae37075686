// Reports are masked before they are stored, and again when they are read, because a rule may have come since.

import type { Remedy, ScanReport, TemplateUsage } from '../../inspect/scan/types.ts'
import { showKey } from '../../inspect/text.ts'
import { parseKey } from '../../redis/key.ts'
import { type HiddenBy, hiderOf } from './hiding.ts'
import type { BigKey, Finding } from './schemas.ts'

interface Named {
  key: string
  hidden?: boolean
}

/** Commands and rules spell the name out. */
const adviceOnly = ({ kind, advice }: Remedy): Remedy => ({ kind, advice })

export function maskName<Item extends Named>(item: Item, hiddenBy: HiddenBy): Item {
  const glob = item.hidden ? undefined : hiddenBy(parseKey(item.key))
  return glob === undefined ? item : { ...item, key: glob, hidden: true }
}

export function maskBigKey<Item extends BigKey>(item: Item, hiddenBy: HiddenBy): Item {
  const masked = maskName(item, hiddenBy)
  if (masked === item) return item
  return { ...masked, template: masked.key, slot: undefined, remedies: item.remedies.map(adviceOnly) }
}

export function maskFinding(finding: Finding, hiddenBy: HiddenBy): Finding {
  const { key, mentions, kind, rule, command, afterwards } = finding
  const names = [...(key === undefined || finding.hidden ? [] : [key]), ...(mentions ?? [])]
  const globs = names.map((name) =>
    hiddenBy(parseKey(name), (kind === 'big-key' && name !== key) || undefined),
  )
  const glob = globs.find((each) => each !== undefined)
  if (glob === undefined) return finding

  const summary =
    kind === 'hot-slot'
      ? finding.summary.replace(/ with the hash tag .*/s, '')
      : ` ${finding.summary} `
          .replace(` ${showKey(names[0] as string)} `, () => ` a key hidden by ${showKey(glob)} `)
          .trim()
  const evidence = finding.evidence.filter((line) => !mentions?.some((name) => line.includes(showKey(name))))
  const masked = { ...finding, summary: summary.replace(/^a key/, 'A key'), evidence, mentions: undefined }
  if (key === undefined) return masked

  const ruleForAll = rule?.replace(/^( {2}- match: ).*$/m, (_, start) => start + JSON.stringify(glob))
  // Those of redis-cli are about the node.
  const harmless = command?.startsWith('redis-cli ') ? command : undefined
  return {
    ...masked,
    key: glob,
    hidden: true,
    rule: ruleForAll,
    command: harmless,
    remedy: `${finding.remedy.split('\n')[0]}\n${ruleForAll ?? harmless ?? '(The command would show the name.)'}`,
    afterwards: afterwards?.map(adviceOnly),
  }
}

export interface StoredScan extends ScanReport {
  /** The globs whose keys were kept out of its templates. */
  hid: string[]
}

export function maskScan({ hid, ...report }: StoredScan, hiddenBy: HiddenBy): ScanReport {
  const keys = (list: ScanReport['biggest']) => list.map((each) => maskBigKey(each, hiddenBy))
  // A template of few keys keeps words of their names, so any that a later glob could reach goes by that glob.
  const later = hiderOf(hiddenBy.globs.filter((glob) => !hid.includes(glob)))
  const nameOf = (template: string): string =>
    later(template) ?? later(template.replace(/\{.*/s, ''), true) ?? template
  const templates = new Map<string, TemplateUsage>()
  for (const usage of report.templates) {
    const template = nameOf(usage.template)
    const sum = templates.get(template)
    if (!sum) templates.set(template, { ...usage, template })
    else for (const field of ['keys', 'bytes', 'noTtlKeys', 'noTtlBytes'] as const) sum[field] += usage[field]
  }
  return {
    ...report,
    match: report.match && (hiddenBy(report.match) ?? report.match),
    biggest: keys(report.biggest),
    longest: keys(report.longest),
    hottest: keys(report.hottest),
    noTtl: { ...report.noTtl, biggest: keys(report.noTtl.biggest) },
    templates: [...templates.values()].sort((a, b) => b.bytes - a.bytes),
    expiryBunches: report.expiryBunches.map((bunch) => ({
      ...bunch,
      template: bunch.template && nameOf(bunch.template),
    })),
  }
}
