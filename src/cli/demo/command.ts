import { runDemo } from '../../demo/demo.ts'
import { interruptible } from '../interrupt.ts'
import { painterFor } from '../terminal.ts'
import { DemoProgress } from './progress.ts'
import { resultsTable } from './table.ts'

export function demo({ duration, json }: { duration: number; json?: boolean }): Promise<void> {
  return interruptible(async (signal) => {
    const listener = new DemoProgress(process.stderr)
    const report = await runDemo({ durationMs: duration, listener, signal }).finally(() => listener.end())
    console.log(json ? JSON.stringify(report, null, 2) : resultsTable(report, painterFor(process.stdout)))
  })
}
