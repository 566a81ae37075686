import type { VNode } from 'preact'
import type { Severity } from '../../../server/alerts/schemas.ts'
import { sentence } from '../../data/format.ts'
import type { Choice } from '../../ui/form.tsx'
import { Badge, type Tone } from '../../ui/text.tsx'

/** Lowest first. */
const TONES: Record<Severity, Tone> = {
  info: 'info',
  minor: 'warning',
  warning: 'warning',
  critical: 'critical',
  emergency: 'critical',
}
const ORDER = Object.keys(TONES) as Severity[]

export const SEVERITY_CHOICES = ORDER.map((name): Choice => [name, sentence(name)])

export function worstFirst<T extends { severity: Severity }>(all: T[]): T[] {
  return all.toSorted((a, b) => ORDER.indexOf(b.severity) - ORDER.indexOf(a.severity))
}

export function worstTone(all: { severity: Severity }[]): Tone {
  return TONES[worstFirst(all)[0]?.severity ?? 'info']
}

/** What is `over` has lost its colour. */
export function SeverityBadge({ severity, over }: { severity: Severity; over?: boolean }): VNode {
  return <Badge tone={over ? 'neutral' : TONES[severity]}>{sentence(severity)}</Badge>
}
