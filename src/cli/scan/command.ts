import { randomUUID } from 'node:crypto'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { looksLikeUrl } from '../../inspect/connect/url.ts'
import { compareScans, readReport } from '../../inspect/scan/compare.ts'
import { refuse, type ScanOptions } from '../../inspect/scan/options.ts'
import { scan } from '../../inspect/scan/scan.ts'
import { EXIT } from '../connection.ts'
import { interruptible } from '../interrupt.ts'
import { LiveOutput, painterFor } from '../terminal.ts'
import { checkOutputs, type Outputs, writeOutputs } from './outputs.ts'
import { comparisonText, progressLine, reportText, warningsOf } from './view.ts'

type Flags = Omit<ScanOptions, 'compare'> & Outputs & { top: number; compare?: string }

export async function scanCommand(sources: string[], flags: Flags): Promise<void> {
  const { json, csv, html, ...options } = flags
  const [first = ''] = sources
  const live = looksLikeUrl(first)
  if (!live && /\.json$/i.test(first)) return compareSaved(sources, flags)
  await checkOutputs(flags, [...sources, flags.compare, flags.resume])
  // Nobody plans to be interrupted, so there is always a file to go on from.
  if (live) options.resume ??= join(tmpdir(), `heatsink-scan-${randomUUID()}.progress`)

  await interruptible(async (signal) => {
    const progress = new LiveOutput(process.stderr)
    const report = await scan(sources, {
      ...options,
      signal,
      onProgress: (state) => progress.draw([progressLine(state)]),
    }).finally(() => progress.draw([]))

    if (json) console.log(JSON.stringify(report, null, 2))
    else if (csv !== '-' && html !== '-')
      console.log(reportText(report, flags.top, painterFor(process.stdout)))
    for (const line of warningsOf(report)) console.error(line)
    await writeOutputs(report, flags)
    process.exitCode ??= report.failures.length
      ? EXIT.findings
      : report.complete
        ? EXIT.fine
        : EXIT.incomplete
  })
}

async function compareSaved([later, ...more]: string[], { compare, json, top, throttle, ...others }: Flags) {
  if (!compare || more.length || !throttle || Object.keys(others).length) {
    refuse('A saved report can only be compared: heatsink scan later.json --compare earlier.json [--json].')
  }
  const comparison = compareScans(await readReport(compare), await readReport(later as string))
  console.log(
    json ? JSON.stringify(comparison, null, 2) : comparisonText(comparison, top, painterFor(process.stdout)),
  )
}
