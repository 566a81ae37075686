import * as z from 'zod'
import { parseKey, printKey } from '../../redis/key.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { byId, limit, name, text } from '../http/fields.ts'
import { DEFAULT_SETTINGS } from './defaults.ts'
import { type Alert, alert, alertSettings, newSilence, silence } from './schemas.ts'
import { readSettings, type Settings } from './settings.ts'
import type { Silences } from './silences.ts'
import { findAlert, keyHash } from './store.ts'

export function serveAlerts(
  { api, db }: Core,
  deployments: Deployments,
  settings: Settings,
  silences: Silences,
): void {
  api.route({
    method: 'GET',
    path: '/api/alerts',
    summary: 'Alerts, newest first',
    role: 'viewer',
    query: z.strictObject({
      state: alert.shape.state.optional(),
      deployment: name.optional(),
      key: z.string().max(8192).optional(),
      incidentId: text(200).optional(),
      limit,
      before: text(200).optional().describe('The last id of the page before'),
    }),
    result: z.array(alert),
    async handle({ query: { state, key, limit, before, ...equal } }) {
      const subject =
        key === undefined ? key : keyHash(deployments.named(equal.deployment), printKey(parseKey(key)))
      let page = db
        .selectFrom('alerts')
        .select('alert')
        .where((eb) => eb.and({ ...equal, subject }))
      if (state) page = page.where('firing', state === 'firing' ? 'is not' : 'is', null)
      if (before) page = page.where('id', '<', before)
      const rows = await page.orderBy('id', 'desc').limit(limit).execute()
      return rows.map((row): Alert => JSON.parse(row.alert))
    },
  })
  api.route({
    method: 'GET',
    path: '/api/alerts/:id',
    summary: 'One alert',
    role: 'viewer',
    params: byId,
    result: alert,
    handle: ({ params }) => findAlert(db, params.id),
  })
  api.route({
    method: 'GET',
    path: '/api/alert-settings',
    summary: 'The conditions, waits and severity steps',
    role: 'viewer',
    result: alertSettings,
    handle: () => readSettings(db),
  })
  api.route({
    method: 'GET',
    path: '/api/alert-settings/defaults',
    summary: 'The shipped settings, under the current version, so that they can be put back',
    role: 'viewer',
    result: alertSettings,
    handle: async () => ({ ...DEFAULT_SETTINGS, version: (await readSettings(db)).version }),
  })
  api.route({
    method: 'PUT',
    path: '/api/alert-settings',
    summary: 'Replace the settings. 409 if they have changed since they were read',
    role: 'operator',
    body: alertSettings,
    result: alertSettings,
    handle: ({ actor, body }) => settings.replace(actor, body),
  })
  api.route({
    method: 'GET',
    path: '/api/silences',
    summary: 'The silences that have not ended',
    role: 'viewer',
    result: z.array(silence),
    handle: () => silences.list(),
  })
  api.route({
    method: 'POST',
    path: '/api/silences',
    summary: 'Tell no channel of some alerts for a while',
    role: 'operator',
    body: newSilence,
    result: silence,
    handle: ({ actor, body }) => silences.add(actor, body),
  })
  api.route({
    method: 'DELETE',
    path: '/api/silences/:id',
    summary: 'End a silence',
    role: 'operator',
    params: byId,
    handle: ({ actor, params }) => silences.remove(actor, params.id),
  })
}
