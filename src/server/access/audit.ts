import * as z from 'zod'
import type { Core } from '../core.ts'
import { limit, text } from '../http/fields.ts'
import { auditEntry } from './schemas.ts'

export function serveAudit({ api, db, retention }: Core): void {
  retention.add((before) => db.deleteFrom('audit').where('at', '<', before).execute())
  api.route({
    method: 'GET',
    path: '/api/audit',
    summary: 'Who changed what, newest first',
    role: 'viewer',
    query: z.strictObject({ limit, before: text(200).optional().describe('The last id of the page before') }),
    result: z.array(auditEntry),
    handle({ query }) {
      const page = db.selectFrom('audit').selectAll().orderBy('id', 'desc').limit(query.limit)
      return (query.before ? page.where('id', '<', query.before) : page).execute()
    },
  })
}
