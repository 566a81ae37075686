import type { Alert } from '../alerts/schemas.ts'
import type { NoticeEvent } from './schemas.ts'

/** What a channel was last told of an alert. */
export type Told = Pick<Alert, 'severity' | 'drill'>

/** One piece of news about an alert, for one channel. */
export interface Notice {
  event: NoticeEvent
  alert: Alert
  previous?: Told
}

/** What goes to a channel in one request. */
export interface Message {
  /** The same when it is tried again. */
  id: string
  notices: (Notice & { id: string })[]
  now: number
  publicUrl: string
}

export function linkTo({ deployment, on, key }: Alert, publicUrl: string): string {
  const base = publicUrl.replace(/\/+$/, '')
  return on === 'key'
    ? `${base}/keys?${new URLSearchParams({ deployment, key: key ?? '' })}`
    : `${base}/doctor?${new URLSearchParams({ deployment })}`
}

export function testNotice(actor: string, id: string, now: number): Notice {
  const alert: Alert = {
    id,
    deployment: 'test',
    on: 'key',
    key: 'heatsink:test',
    node: null,
    finding: null,
    state: 'resolved',
    severity: 'info',
    conditions: ['test'],
    summary: `${actor} is testing this channel. Nothing is wrong.`,
    remedy: null,
    drill: true,
    silenced: false,
    noData: false,
    startedAt: now,
    firedAt: now,
    resolvedAt: now,
    resolution: 'recovered',
    beforePerSec: null,
    peak: null,
    latest: null,
    incidentId: null,
  }
  return { event: 'test', alert }
}
