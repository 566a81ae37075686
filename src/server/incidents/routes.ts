import * as z from 'zod'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { byId, limit, name, text } from '../http/fields.ts'
import { policyTemplate } from '../policy/schemas.ts'
import type { PolicyTemplates } from '../policy/templates.ts'
import type { Incidents } from './incidents.ts'
import { postmortemOf } from './postmortem.ts'
import { searchRecords } from './record.ts'
import { incident, incidentSummary, incidentTemplate, newNote, timelineEntry } from './schemas.ts'

export function serveIncidents({ api, db }: Core, incidents: Incidents, templates: PolicyTemplates): void {
  api.route({
    method: 'GET',
    path: '/api/incidents',
    summary: 'Incidents, newest first',
    role: 'viewer',
    query: z.strictObject({
      q: text(200).optional().describe('Words that must all occur, in keys, nodes, the timeline or notes'),
      state: incidentSummary.shape.state.optional(),
      deployment: name.optional(),
      limit,
      before: text(200).optional().describe('The last id of the page before'),
    }),
    result: z.array(incidentSummary),
    handle: ({ query }) => searchRecords(db, query),
  })
  api.route({
    method: 'GET',
    path: '/api/incidents/:id',
    summary: 'One incident, with its timeline, figures and evidence',
    role: 'viewer',
    params: byId,
    result: incident,
    handle: ({ params }) => incidents.get(params.id),
  })
  api.route({
    method: 'DELETE',
    path: '/api/incidents/:id',
    summary: 'Delete a closed incident',
    role: 'operator',
    params: byId,
    handle: ({ actor, params }) => incidents.remove(actor, params.id),
  })
  api.route({
    method: 'GET',
    path: '/api/incidents/:id/postmortem',
    summary: 'An incident as a Markdown postmortem',
    role: 'viewer',
    params: byId,
    result: z.string(),
    contentType: 'text/markdown; charset=utf-8',
    handle: async ({ params }) => postmortemOf(await incidents.get(params.id)),
  })
  api.route({
    method: 'POST',
    path: '/api/incidents/:id/notes',
    summary: 'Add a note',
    role: 'operator',
    params: byId,
    body: newNote,
    result: timelineEntry,
    handle: ({ actor, params, body }) => incidents.addNote(actor, params.id, body.text),
  })
  api.route({
    method: 'POST',
    path: '/api/incidents/:id/template',
    summary: "Save the rules of an incident's keys as a policy template",
    role: 'operator',
    params: byId,
    body: incidentTemplate,
    result: policyTemplate,
    async handle({ actor, params, body }) {
      const { title, startedAt, rules } = await incidents.get(params.id)
      if ((body.rules ?? rules).length === 0)
        throw new ApiError(
          'INVALID_ARGUMENT',
          'No rule protected the keys of this incident, and none was suggested. Give rules.',
        )
      const description = `From the incident of ${new Date(startedAt).toISOString().slice(0, 10)}: ${title}`
      return templates.save(actor, { description, rules, ...body })
    },
  })
}
