import { type DoctorOptions, doctor } from '../../inspect/doctor/doctor.ts'
import { type ConnectionFlags, connectionOf, EXIT } from '../connection.ts'
import { interruptible } from '../interrupt.ts'
import { LiveOutput, painterFor } from '../terminal.ts'
import { reportLines } from './view.ts'

interface Flags extends ConnectionFlags, Pick<DoctorOptions, 'duration' | 'since' | 'source'> {
  strict?: boolean
  json?: boolean
}

const STEPS = { watching: 'Watching the traffic on each node...', sizing: 'Sizing keys...' }

export function runDoctor(url: string, flags: Flags): Promise<void> {
  return interruptible(async (signal) => {
    const { duration, since, source, strict, json } = flags
    const live = new LiveOutput(process.stderr)
    live.draw(['Connecting...'])
    const report = await doctor(url, {
      ...connectionOf(flags),
      duration,
      since,
      source,
      signal,
      onStep: (step) => live.draw([STEPS[step]]),
    }).finally(() => live.draw([]))
    console.log(
      json ? JSON.stringify(report, null, 2) : reportLines(report, painterFor(process.stdout)).join('\n'),
    )
    if (!strict) return
    process.exitCode ??= report.findings.length
      ? EXIT.findings
      : report.skipped.length
        ? EXIT.incomplete
        : EXIT.fine
  })
}
