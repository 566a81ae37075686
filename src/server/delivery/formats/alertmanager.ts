import type { Alert } from '../../alerts/schemas.ts'
import { linkTo, type Told } from '../notice.ts'
import type { Format } from './format.ts'

const PATH = '/api/v2/alerts'
const REPEAT_MS = 60_000
/** Long enough for a restart of the server. */
const VALID_MS = 10 * REPEAT_MS
const NAMES = { key: 'HeatsinkKey', node: 'HeatsinkNode', finding: 'HeatsinkFinding' }

/** Labels are an alert's identity there, so they hold no figure and nothing that a failover changes. */
function labelsOf({ on, deployment, key, node, finding }: Alert, { severity, drill }: Told): object {
  return {
    alertname: NAMES[on],
    deployment,
    severity,
    ...(key !== null && { key }),
    ...(on !== 'key' && node && { node }),
    ...(finding && { finding }),
    ...(drill && { drill: 'true' }),
  }
}

export const alertmanager: Format = {
  batch: 500,
  gapMs: 0,
  repeatMs: REPEAT_MS,
  request({ notices, now, publicUrl }, url, secret) {
    const latest = new Map<string, object>()
    const add = (alert: Alert, told: Told, endsAt: number): void => {
      const labels = labelsOf(alert, told)
      latest.set(JSON.stringify(labels), {
        labels,
        annotations: {
          summary: alert.summary,
          conditions: alert.conditions.join(', '),
          ...(alert.remedy && { description: alert.remedy }),
        },
        startsAt: new Date(alert.firedAt).toISOString(),
        endsAt: new Date(Math.max(endsAt, alert.firedAt)).toISOString(),
        generatorURL: linkTo(alert, publicUrl),
      })
    }
    for (const { alert, previous } of notices) {
      // Routes choose by severity, so it is a label, and a change ends the alert that had the old one.
      if (previous) add(alert, previous, alert.resolvedAt ?? now)
      if (!previous || alert.resolvedAt === null) add(alert, alert, alert.resolvedAt ?? now + VALID_MS)
    }
    const path = url.pathname.replace(/\/+$/, '')
    url.pathname = path.endsWith(PATH) ? path : path + PATH
    return {
      url,
      headers: secret ? { authorization: `Bearer ${secret}` } : undefined,
      body: JSON.stringify([...latest.values()]),
    }
  },
}
