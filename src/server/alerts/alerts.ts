import type { Core } from '../core.ts'

/** A threshold that a campaign or a drill adds for one key, in its printed form. */
export interface Threshold {
  deployment: string
  key: string
  overPerSec: number
  /** Shown as the condition's name. */
  label: string
  /** Marks every alert that starts on this key meanwhile as a drill's. */
  drill?: boolean
}

export interface Alerted {
  key: string
  firedAt: number
  deliveries: { channel: string; deliveredAt: number | null; error: string | null }[]
}

/*
 * GET /api/alerts?state=&deployment=&key=&limit=&before= (Alert[]), GET /api/alerts/:id
 * GET, PUT /api/alert-settings; GET /api/alert-settings/defaults (AlertSettings)
 * GET, POST /api/silences; DELETE /api/silences/:id
 * GET, POST /api/channels; PUT, DELETE /api/channels/:id; POST /api/channels/:id/test (204, or 502 with the cause)
 * GET /api/deliveries?channelId=&alertId=&state=&limit=&before= (Delivery[])
 * GET /api/incidents?q=&state=&deployment=&limit=&before= (IncidentSummary[]); GET, DELETE /api/incidents/:id
 * GET /api/incidents/:id/postmortem (Markdown); POST /api/incidents/:id/notes; POST /api/incidents/:id/template
 */
export class Alerts {
  readonly core: Core
  private readonly sources: (() => Threshold[])[] = []

  constructor(core: Core) {
    this.core = core
  }

  /** `source` is asked each second, on the server that owns the deployment. */
  watchFor(source: () => Threshold[]): void {
    this.sources.push(source)
  }

  /** The alerts on these keys that were firing at `since` or have fired after it. */
  async about(_deployment: string, _keys: string[], _since: number): Promise<Alerted[]> {
    return []
  }
}
