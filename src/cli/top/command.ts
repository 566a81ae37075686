import { addAbortSignal } from 'node:stream'
import { looksLikeUrl } from '../../inspect/connect/url.ts'
import { type TopOptions, top } from '../../inspect/top/top.ts'
import { type ConnectionFlags, connectionOf, EXIT } from '../connection.ts'
import { interruptible } from '../interrupt.ts'
import { LiveOutput, painterFor } from '../terminal.ts'
import { liveLines, reportLines } from './view.ts'

interface Flags extends ConnectionFlags {
  duration?: number
  source: TopOptions['source']
  top?: string
  json?: boolean
}

export function runTop(target: string, flags: Flags): Promise<void> {
  return interruptible(async (signal) => {
    const { stdin, stdout, stderr } = process
    const watched = stdout.isTTY && stderr.isTTY && !flags.json && looksLikeUrl(target)
    const live = new LiveOutput(stderr)
    live.draw([looksLikeUrl(target) ? 'Taking the first sample...' : 'Reading the log...'])
    const report = await top(target === '-' ? addAbortSignal(signal, stdin) : target, {
      ...connectionOf(flags),
      duration: flags.duration ? `${flags.duration}ms` : watched ? '1m' : undefined,
      source: flags.source,
      top: flags.top === undefined ? undefined : Number(flags.top),
      signal,
      onUpdate: stderr.isTTY
        ? (update) => live.draw(liveLines(update, stderr.rows || 24, painterFor(stderr)))
        : undefined,
    }).finally(() => live.draw([]))
    console.log(
      flags.json ? JSON.stringify(report, null, 2) : reportLines(report, painterFor(stdout)).join('\n'),
    )
    if (!report.complete) process.exitCode ??= EXIT.incomplete
  })
}
