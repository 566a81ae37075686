import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { newId } from '../storage/ids.ts'
import type { Db } from '../storage/tables.ts'
import { testNotice } from './notice.ts'
import { giveUp } from './outbox.ts'
import type { Channel, ChannelEdit, NewChannel } from './schemas.ts'
import { send } from './send.ts'

/** With its URL and secret. */
export type StoredChannel = NewChannel & { id: string }

const TOPIC = 'channels'
const MAX_CHANNELS = 50
const UNTRIED = { failures: 0, nextAt: 0, error: null }

async function readAll(db: Db): Promise<StoredChannel[]> {
  const rows = await db.selectFrom('channels').select(['id', 'settings']).orderBy('id').execute()
  return rows.map(({ id, settings }) => ({ ...JSON.parse(settings), id }))
}

function among<One extends { id: string }>(all: One[], id: string): One {
  const found = all.find((one) => one.id === id)
  if (!found) throw new ApiError('NOT_FOUND', 'No channel has this id.')
  return found
}

function check({ name, kind, secret }: NewChannel, others: StoredChannel[]): void {
  if (others.some((other) => other.name.toLowerCase() === name.toLowerCase()))
    throw new ApiError('CONFLICT', `A channel is named ${JSON.stringify(name)} already.`)
  if (others.length >= MAX_CHANNELS)
    throw new ApiError('TOO_LARGE', `There are ${MAX_CHANNELS} channels already.`)
  if (kind === 'slack' && secret)
    throw new ApiError('INVALID_ARGUMENT', 'secret: Slack takes none, since its URL is the secret')
  if (kind === 'alertmanager' && /[^!-~]/.test(secret ?? ''))
    throw new ApiError('INVALID_ARGUMENT', 'secret: give the bearer token alone, in ASCII with no space')
}

/** Where alerts are sent. */
export class Channels {
  all: StoredChannel[] = []
  private readonly core: Core

  private constructor(core: Core) {
    this.core = core
  }

  static async start(core: Core): Promise<Channels> {
    const channels = new Channels(core)
    await core.changes.follow(TOPIC, async () => {
      channels.all = await readAll(core.db)
    })
    return channels
  }

  async list(): Promise<Channel[]> {
    const { db } = this.core
    const rows = await db.selectFrom('channels').selectAll().orderBy('id').execute()
    const counts = await db
      .selectFrom('outbox')
      .select(['channelId', 'state', db.fn.countAll<number>().as('count')])
      .where('state', 'in', ['pending', 'failed'])
      .groupBy(['channelId', 'state'])
      .execute()
    return rows.map(({ id, settings, deliveredAt, error, nextAt }) => {
      const { url, secret, ...shown }: NewChannel = JSON.parse(settings)
      const count = (state: string): number =>
        counts.find((row) => row.channelId === id && row.state === state)?.count ?? 0
      return {
        id,
        ...shown,
        host: new URL(url).host,
        hasSecret: secret !== undefined,
        pending: count('pending'),
        failed: count('failed'),
        deliveredAt,
        error,
        retryAt: error && count('pending') > 0 ? nextAt : null,
      }
    })
  }

  async add(actor: Actor, channel: NewChannel): Promise<Channel> {
    const id = newId(this.core.clock.now())
    await this.commit(actor, 'add', async (db, all) => {
      check(channel, all)
      await db
        .insertInto('channels')
        .values({ id, settings: JSON.stringify(channel), ...UNTRIED })
        .execute()
      return `added the ${channel.kind} channel ${channel.name}`
    })
    return among(await this.list(), id)
  }

  async edit(actor: Actor, id: string, edit: ChannelEdit): Promise<Channel> {
    await this.commit(actor, 'change', async (db, all) => {
      const { id: _, ...old } = among(all, id)
      const secret = edit.secret === undefined ? old.secret : (edit.secret ?? undefined)
      const channel = { ...old, ...edit, secret }
      if (secret && edit.secret === undefined && new URL(channel.url).origin !== new URL(old.url).origin)
        throw new ApiError('INVALID_ARGUMENT', 'secret: give it again, or null, with a URL on another host')
      check(
        channel,
        all.filter((other) => other.id !== id),
      )
      const repaired = channel.url !== old.url || secret !== old.secret
      await db
        .updateTable('channels')
        .set({ settings: JSON.stringify(channel), ...(repaired && UNTRIED) })
        .where('id', '=', id)
        .execute()
      return `changed the channel ${channel.name}`
    })
    return among(await this.list(), id)
  }

  remove(actor: Actor, id: string): Promise<void> {
    return this.commit(actor, 'remove', async (db, all) => {
      const { name } = among(all, id)
      await db.deleteFrom('channels').where('id', '=', id).execute()
      await giveUp(db, 'The channel was removed.').where('channelId', '=', id).execute()
      return `removed the channel ${name}`
    })
  }

  /** Sends at once, ahead of whatever waits. If that works, what waits is tried at once too. */
  async test(actor: Actor, id: string): Promise<void> {
    const { db, clock, jobs, publicUrl } = this.core
    const channel = among(await readAll(db), id)
    const now = clock.now()
    const messageId = newId(now)
    const notices = [{ id: messageId, ...testNotice(actor.name, messageId, now) }]
    const failure = await send(channel, { id: messageId, notices, now, publicUrl: publicUrl() }, jobs)
    await db
      .updateTable('channels')
      .set(failure ? { error: failure.error } : { ...UNTRIED, deliveredAt: clock.now() })
      .where('id', '=', id)
      .execute()
    if (failure) throw new ApiError('CONNECT_FAILED', failure.error)
  }

  private async commit(
    actor: Actor,
    action: string,
    write: (db: Db, all: StoredChannel[]) => Promise<string>,
  ): Promise<void> {
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      write: async (db) => write(db, await readAll(db)),
      audit: (summary) => ({ action: `channel.${action}`, summary }),
    })
  }
}
