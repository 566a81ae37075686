import { readFile } from 'node:fs/promises'
import { HeatsinkError } from '../../base/errors.ts'
import { listedKeys } from './report.ts'
import type { Comparison, ReportedKey, ScanReport } from './types.ts'

/** Reads what `heatsink scan --json` printed, and checks the parts that a comparison uses. */
export async function readReport(path: string): Promise<ScanReport> {
  const bytes = await readFile(path).catch((error) => {
    throw new HeatsinkError('BAD_FILE', `Cannot read ${path} (${error.code}).`)
  })
  const { savedReport, refusedField } = await import('./saved-report.ts')
  try {
    return savedReport.parse(JSON.parse(new TextDecoder().decode(bytes))) as unknown as ScanReport
  } catch (error) {
    const field = refusedField(error)
    const problem = field ? `its "${field}" is missing or wrong` : 'it is not whole JSON in UTF-8'
    throw new HeatsinkError('BAD_FILE', `${path} is not a report from heatsink scan --json: ${problem}.`)
  }
}

/** What grew, most first, and last what shrank. Templates are all known; keys only where a ranking lists them. */
export function compareScans(before: ScanReport, after: ScanReport): Comparison {
  const [earlier, later] = [before, after].map(
    ({ templates }) => new Map(templates.map((usage) => [usage.template, usage])),
  )
  const names = new Set([...after.templates, ...before.templates].map(({ template }) => template))
  const templates = [...names].map((template) => {
    const { keys: keysBefore = 0, bytes: bytesBefore = 0 } = earlier?.get(template) ?? {}
    const { keys = 0, bytes = 0 } = later?.get(template) ?? {}
    return { template, keysBefore, keys, bytesBefore, bytes, growth: bytes - bytesBefore }
  })

  const idOf = ({ db, key }: ReportedKey) => `${db} ${key}`
  const sizes = new Map(listedKeys(before).map((key) => [idOf(key), key.bytes]))
  // A key that was not listed was at most as big as the last one that was.
  const ceiling = before.biggest.length < before.keys ? (before.biggest.at(-1)?.bytes ?? 0) : 0
  const keys = listedKeys(after).flatMap((listed) => {
    const { db, key, bytes } = listed
    const bytesBefore = sizes.get(idOf(listed)) ?? (ceiling ? null : 0)
    if (bytesBefore === null ? bytes <= ceiling : bytes === bytesBefore) return []
    return { db, key, bytesBefore, bytes, growth: bytesBefore === null ? null : bytes - bytesBefore }
  })
  const leastGrowth = ({ bytes, growth }: (typeof keys)[number]) => growth ?? bytes - ceiling

  const isLive = ({ source }: ScanReport) => String(source).includes('://')
  return {
    since: before.at,
    keysGrowth: after.keys - before.keys,
    bytesGrowth: after.bytes - before.bytes,
    templates: templates
      .filter((t) => t.growth || t.keys !== t.keysBefore)
      .sort((a, b) => b.growth - a.growth),
    keys: keys.sort((a, b) => leastGrowth(b) - leastGrowth(a)),
    caveats: [
      !(before.complete && after.complete) && 'One of the scans is partial.',
      before.match !== after.match && 'The scans matched different keys.',
      before.at > after.at && 'The scan given as the earlier one is the newer.',
      isLive(before) !== isLive(after) && "One scan has a server's sizes, and the other a dump's estimates.",
      isLive(before) && isLive(after) && before.source !== after.source && 'The scans are of different URLs.',
    ].filter((caveat) => typeof caveat === 'string'),
  }
}
