import { printCount } from '../../base/print.ts'
import { percent } from '../../inspect/doctor/words.ts'
import type { Case } from '../alerts/case.ts'
import type { Alert } from '../alerts/schemas.ts'
import { clipped, subjectOf } from '../alerts/words.ts'
import type { TimelineEntry } from './schemas.ts'

export type Member = Case & { alert: Alert }

/** Something that happened to one alert of an incident. */
export interface Happening {
  kind: 'detected' | 'protected' | 'fired' | 'escalated' | 'resolved'
  at: number
  member: Member
}

const NAMED = 3

function detailOf({ kind, member: { alert, reading } }: Happening): string {
  if (kind === 'detected') return `${alert.conditions.join(', ')} began to hold.`
  if (kind === 'fired' || kind === 'escalated') return `${alert.severity}. ${alert.summary}`
  if (kind === 'resolved')
    return alert.state === 'resolved' ? alert.summary : `Only this is left. ${alert.summary}`
  const refused = reading?.refusedPerSec ? `, ${printCount(reading.refusedPerSec)}/s refused` : ''
  const rule = reading?.live?.rule
  return `${percent(reading?.absorbed ?? 0)} absorbed${refused}, ${rule ? `under the rule ${rule}` : 'by shared reads'}.`
}

/** One entry for each kind, however many keys it happened to in that second. */
export function entriesOf(happenings: Happening[]): Omit<TimelineEntry, 'id'>[] {
  return [...new Set(happenings.map(({ kind }) => kind))].map((kind) => {
    const alike = happenings.filter((happening) => happening.kind === kind)
    const names = alike.slice(0, NAMED).map(({ member }) => clipped(subjectOf(member.subject), 160))
    const more = alike.length > NAMED ? ` and ${alike.length - NAMED} more` : ''
    const detail = clipped(detailOf(alike[0] as Happening), 500)
    const text =
      alike.length === 1 ? `${names[0]}: ${detail}` : `${names.join(', ')}${more}. The first: ${detail}`
    return { kind, at: Math.min(...alike.map(({ at }) => at)), actor: null, text }
  })
}
