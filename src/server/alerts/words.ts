import { printCount, printSize } from '../../base/print.ts'
import { percent, time } from '../../inspect/doctor/words.ts'
import { showKey, visible } from '../../inspect/text.ts'
import type { Reading, Subject } from './readings.ts'
import type { Alert } from './schemas.ts'

const MB = 1024 * 1024

export function hexEscaped(ascii: string): string {
  return `\\x${ascii.charCodeAt(0).toString(16)}`
}

/** On one line, and of at most `most` characters. */
export function clipped(text: string, most: number): string {
  const chars = [...visible(text)]
  return chars.length > most ? `${chars.slice(0, most - 1).join('')}…` : chars.join('')
}

export function subjectOf({ on, key, node, finding }: Subject): string {
  if (on === 'key') return showKey(key ?? '')
  if (on === 'node') return `node ${node}`
  return `${finding}${key === null ? '' : ` ${showKey(key)}`}${node === 'agents' ? '' : ` on ${node}`}`
}

export function span(ms: number): string {
  const seconds = Math.round(ms / 1000)
  if (seconds < 120) return `${seconds} s`
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`
}

export function firingSummary(reading: Reading, conditions: string[], beforePerSec: number | null): string {
  if (reading.summary !== undefined) return reading.summary
  const {
    accessesPerSec = 0,
    nodeSharePercent = 0,
    bytesPerSec = 0,
    valueBytes = 0,
    storedBytes,
  } = reading.metrics
  const { down, latencyMs, commandsPerSec, cpuPercent } = reading.metrics
  const figures = [
    accessesPerSec > 0 && `${printCount(accessesPerSec)} accesses/s`,
    beforePerSec !== null && accessesPerSec > 2 * beforePerSec && `up from ${printCount(beforePerSec)}/s`,
    nodeSharePercent >= 1 && `${percent(nodeSharePercent / 100)} of its node`,
    bytesPerSec >= MB && `${printSize(bytesPerSec)}/s`,
    valueBytes >= MB / 10 && `${printSize(valueBytes)} a value`,
    storedBytes && `${printSize(storedBytes)} in memory`,
    accessesPerSec > 0 && `${percent(reading.absorbed)} absorbed`,
    reading.refusedPerSec >= 1 && `${printCount(reading.refusedPerSec)}/s refused`,
    down ? 'it does not answer' : latencyMs !== undefined && `PING takes ${time(latencyMs)}`,
    commandsPerSec !== undefined && `${printCount(commandsPerSec)} commands/s`,
    cpuPercent !== undefined && `CPU at ${Math.round(cpuPercent)}%`,
  ]
  return `${[conditions.join(', '), figures.filter(Boolean).join(', ')].filter(Boolean).join(': ')}.`
}

export function endedSummary({ resolution, startedAt, resolvedAt, peak, summary }: Alert): string {
  const lasted = span((resolvedAt ?? startedAt) - startedAt)
  if (resolution === 'no-data')
    return `Nothing is heard of it any more, so it may not have recovered. Last: ${summary}`
  if (resolution === 'condition-removed') return `Its condition no longer applies. Last: ${summary}`
  const worst = peak?.accessesPerSec
    ? `The peak was ${printCount(peak.accessesPerSec)} accesses/s.`
    : `It was: ${summary}`
  return `Recovered after ${lasted}. ${worst}`
}
