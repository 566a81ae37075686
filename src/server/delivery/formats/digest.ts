import { rank } from '../../alerts/severity.ts'
import { clipped, subjectOf } from '../../alerts/words.ts'
import { linkTo, type Message, type Notice } from '../notice.ts'

/** A message for people, however many notices it has. */
export interface Digest {
  /** `title`, `more` and each `heading` hold none of the users' text. */
  title: string
  entries: { heading: string; lines: string[]; link: string }[]
  more?: { text: string; link: string }
}

/** DingTalk allows a bot 20 messages a minute, and people read fewer. */
export const CHAT_PACE = { batch: 2000, gapMs: 10_000 }

const MAX_ENTRIES = 10
/** Feishu and DingTalk take 20 KB. */
const MAX_BYTES = 14_000
const MAX_LINK = 600

function statusOf({ event, alert }: Notice): string {
  if (event !== 'resolved') return event
  return alert.resolution === 'recovered' ? 'recovered' : 'closed'
}

function urgency({ alert }: Notice): number {
  return alert.state === 'resolved' ? -1 : rank(alert.severity) * 1e12 + (alert.latest?.accessesPerSec ?? 0)
}

/** `escapeText` keeps the users' text from being read as the receiver's markup. */
export function digestOf({ notices, publicUrl }: Message, escapeText: (text: string) => string): Digest {
  const all = [...new Map(notices.map((notice) => [notice.alert.id, notice])).values()]
  const overview = `${publicUrl.replace(/\/+$/, '')}/alerts`
  const entryOf = (notice: Notice): Digest['entries'][number] => {
    const { alert, event } = notice
    const link = linkTo(alert, publicUrl)
    const marks = [
      alert.drill && event !== 'test' && '[DRILL]',
      alert.state === 'firing' && `[${alert.severity.toUpperCase()}]`,
    ]
    const lines = [
      `${clipped(subjectOf(alert), 160)} in ${clipped(alert.deployment, 60)}`,
      clipped(alert.summary, 260),
    ]
    return {
      heading: [...marks, statusOf(notice).replace(/^./, (first) => first.toUpperCase())]
        .filter(Boolean)
        .join(' '),
      lines: lines.map(escapeText),
      link: link.length > MAX_LINK || event === 'test' ? overview : link,
    }
  }

  const shown = new Set<Notice>()
  let bytes = 0
  for (const notice of all.toSorted((a, b) => urgency(b) - urgency(a)).slice(0, MAX_ENTRIES)) {
    bytes += Buffer.byteLength(JSON.stringify(entryOf(notice)))
    if (bytes < MAX_BYTES) shown.add(notice)
  }
  const counts = new Map<string, number>()
  for (const status of all.map(statusOf)) counts.set(status, (counts.get(status) ?? 0) + 1)
  const drill = all.every(({ alert, event }) => alert.drill && event !== 'test')
  const left = all.length - shown.size
  return {
    title: `Heatsink${drill ? ' drill' : ''}: ${[...counts].map(([status, n]) => `${n} ${status}`).join(', ')}`,
    entries: all.filter((notice) => shown.has(notice)).map(entryOf),
    more: left > 0 ? { text: `and ${left} more`, link: overview } : undefined,
  }
}
