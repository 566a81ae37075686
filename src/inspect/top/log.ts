import { createReadStream } from 'node:fs'
import { HeatsinkError } from '../../base/errors.ts'
import { TemplateInference } from '../../detect/infer-template.ts'
import { MonitorReader } from './monitor-reader.ts'
import { reportOf, type TopReport, unnamedNote } from './report.ts'
import { Tally } from './tally.ts'

/** The report for a saved MONITOR log: a path, or its bytes. */
export async function readLog(
  input: string | AsyncIterable<Uint8Array | string>,
  limit: number,
  signal: AbortSignal | undefined,
): Promise<TopReport> {
  const inference = new TemplateInference()
  const tally = new Tally(inference)
  let first = Number.POSITIVE_INFINITY
  let last = 0
  const reader = new MonitorReader((command) => {
    first = Math.min(first, command.at)
    last = Math.max(last, command.at)
    tally.count(command)
  })
  const name = typeof input === 'string' ? input : 'The input'
  try {
    for await (const chunk of typeof input === 'string' ? createReadStream(input) : input) {
      if (signal?.aborted) break
      reader.write(Buffer.from(chunk))
    }
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    const fix = 'Give a MONITOR log, or a URL such as redis://host:port.'
    // What was meant as a URL may hold a password.
    const shown = name.includes('@') ? 'the file' : name
    if (!signal?.aborted)
      throw new HeatsinkError('BAD_FILE', `Cannot read ${shown} (${code ?? message}). ${fix}`)
  }
  reader.end()
  if (tally.commands === 0 && reader.unreadable > 0) {
    const form = '1700000000.000000 [0 127.0.0.1:50000] "GET" "key"'
    const fix = `Save the output of "redis-cli monitor" uncompressed and as UTF-8, with lines like ${form}.`
    throw new HeatsinkError('BAD_FILE', `${name} has no line of a MONITOR log. ${fix}`)
  }

  const seconds = last > first ? last - first : 1
  const notes = unnamedNote(tally.unnamed)
  if (reader.unreadable) {
    notes.push(`Unreadable lines left out: ${reader.unreadable}, from line ${reader.firstUnreadableLine}.`)
  }
  if (tally.commands === 0) notes.push('The log is empty: the server was idle, or the capture failed.')
  if (signal?.aborted) notes.push('Reading was interrupted before the end of the log.')
  const heat = tally.finish('monitor', seconds * 1000, 1 / seconds)
  return {
    ...reportOf([{ node: null, heat }], limit, inference),
    source: 'log',
    cost: 'A saved log costs the server nothing. Rates are means from its first command to its last.',
    complete: !reader.unreadable && !signal?.aborted,
    notes,
  }
}
