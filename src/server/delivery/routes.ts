import * as z from 'zod'
import type { Core } from '../core.ts'
import { byId, limit, text } from '../http/fields.ts'
import type { Channels } from './channels.ts'
import { deliveries } from './outbox.ts'
import { channel, channelEdit, delivery, newChannel } from './schemas.ts'

export function serveDelivery({ api, db }: Core, channels: Channels): void {
  api.route({
    method: 'GET',
    path: '/api/channels',
    summary: 'Where alerts are sent, and how that is going',
    role: 'viewer',
    result: z.array(channel),
    handle: () => channels.list(),
  })
  api.route({
    method: 'POST',
    path: '/api/channels',
    summary: 'Add a channel',
    role: 'operator',
    body: newChannel,
    result: channel,
    handle: ({ actor, body }) => channels.add(actor, body),
  })
  api.route({
    method: 'PUT',
    path: '/api/channels/:id',
    summary: 'Change a channel. What is left out stays as it is',
    role: 'operator',
    params: byId,
    body: channelEdit,
    result: channel,
    handle: ({ actor, params, body }) => channels.edit(actor, params.id, body),
  })
  api.route({
    method: 'DELETE',
    path: '/api/channels/:id',
    summary: 'Remove a channel, and give up what waits for it',
    role: 'operator',
    params: byId,
    handle: ({ actor, params }) => channels.remove(actor, params.id),
  })
  api.route({
    method: 'POST',
    path: '/api/channels/:id/test',
    summary: 'Send a test message now. A failure is a 502 with its cause',
    role: 'operator',
    params: byId,
    handle: ({ actor, params }) => channels.test(actor, params.id),
  })
  api.route({
    method: 'GET',
    path: '/api/deliveries',
    summary: 'Each notice for each channel, newest first',
    role: 'viewer',
    query: z.strictObject({
      channelId: text(200).optional(),
      alertId: text(200).optional(),
      state: delivery.shape.state.optional(),
      limit,
      before: text(200).optional().describe('The last id of the page before'),
    }),
    result: z.array(delivery),
    handle({ query: { limit, before, ...equal } }) {
      const page = deliveries(db)
        .where((eb) => eb.and(equal))
        .orderBy('id', 'desc')
        .limit(limit)
      return (before ? page.where('id', '<', before) : page).execute()
    },
  })
}
