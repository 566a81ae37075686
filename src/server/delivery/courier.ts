import type { Core } from '../core.ts'
import { newId } from '../storage/ids.ts'
import type { Channels, StoredChannel } from './channels.ts'
import type { Message, Notice } from './notice.ts'
import { changeWaiting, giveUp, markDelivered, nextMessage, sweepOutbox } from './outbox.ts'
import { type Failure, FORMATS, send, TIMEOUT_MS } from './send.ts'

const TICK_MS = 1000
const FIRST_RETRY_MS = 2000
const LAST_RETRY_MS = 60_000
const MAX_RETRY_AFTER_MS = 600_000
/** A message that the receiver cannot read must not hold up those behind it for a day. */
const BAD_MESSAGE_ATTEMPTS = 5

/**
 * Empties the outbox. Each channel has one message under way at most, from whichever server claims its row, so
 * order is kept and a dead channel holds up no other. A server that dies after sending and before recording it
 * leaves the message to be sent again, under the same id.
 */
export class Courier {
  private readonly core: Core
  private readonly channels: Channels
  private readonly stillFiring: (channelId: string) => Promise<Notice[]>
  private readonly busy = new Set<string>()
  private readonly repeatedAt = new WeakMap<StoredChannel, number>()

  constructor(core: Core, channels: Channels, stillFiring: Courier['stillFiring']) {
    this.core = core
    this.channels = channels
    this.stillFiring = stillFiring
    core.jobs.every('delivering alerts', TICK_MS, () => this.tick())
    core.retention.add((before) => sweepOutbox(core.db, before))
  }

  private async tick(): Promise<void> {
    const { db, peers, jobs } = this.core
    const mine = this.channels.all.filter(({ id }) => peers.owns(`channel ${id}`))
    if (mine.length === 0) return
    const waiting = await db
      .selectFrom('outbox')
      .select('channelId')
      .distinct()
      .where('state', '=', 'pending')
      .execute()
    for (const channel of mine) {
      const hasWork = waiting.some(({ channelId }) => channelId === channel.id) || this.mustRepeat(channel)
      if (!hasWork || this.busy.has(channel.id)) continue
      this.busy.add(channel.id)
      void jobs.run('delivering alerts', () => this.drain(channel)).then(() => this.busy.delete(channel.id))
    }
  }

  private async drain(channel: StoredChannel): Promise<void> {
    const { db, clock, jobs, peers } = this.core
    const { batch, gapMs } = FORMATS[channel.kind]
    while (!jobs.signal.aborted) {
      const failures = await this.claim(channel.id)
      if (failures === undefined) return
      const message = await nextMessage(db, channel.id, batch, clock.now())
      const failure = await (message ? this.send(channel, message) : this.repeat(channel))
      if (failure && jobs.signal.aborted) return
      const now = clock.now()
      await db.transaction().execute(async (db) => {
        const outcome = failure
          ? { failures: failures + 1, error: failure.error, nextAt: now + this.backoff(failures, failure) }
          : failure !== false && { failures: 0, error: null, nextAt: now + gapMs, deliveredAt: now }
        await db
          .updateTable('channels')
          .set({ sender: null, ...outcome })
          .where('id', '=', channel.id)
          .where('sender', '=', peers.id)
          .execute()
        if (!message) return
        const change = !failure
          ? markDelivered(db, now)
          : failure.badMessage && message.attempts >= BAD_MESSAGE_ATTEMPTS
            ? giveUp(db, failure.error)
            : changeWaiting(db).set({ error: failure.error })
        await change.where('channelId', '=', channel.id).where('messageId', '=', message.id).execute()
      })
      if (failure && failures === 0)
        this.core.log.warn(
          { channel: channel.name },
          `Cannot deliver alerts, and will retry. ${failure.error}`,
        )
      if (!message || failure || !this.channels.all.includes(channel)) return
    }
  }

  /** The channel's failures in a row. Undefined if it is too early, or a live server is sending. */
  private async claim(id: string): Promise<number | undefined> {
    const { db, clock, peers } = this.core
    const now = clock.now()
    const others = peers.live.map((peer) => peer.id).filter((other) => other !== peers.id)
    const row = await db
      .updateTable('channels')
      .set({ sender: peers.id, sendingAt: now })
      .where('id', '=', id)
      .where('nextAt', '<=', now)
      .$if(others.length > 0, (update) =>
        update.where((eb) =>
          eb('sender', 'is', null)
            .or('sender', 'not in', others)
            .or('sendingAt', '<', now - 3 * TIMEOUT_MS),
        ),
      )
      .returning('failures')
      .executeTakeFirst()
    return row?.failures
  }

  private mustRepeat(channel: StoredChannel): boolean {
    const { repeatMs } = FORMATS[channel.kind]
    return repeatMs !== undefined && this.core.clock.now() - (this.repeatedAt.get(channel) ?? 0) >= repeatMs
  }

  /** False if there was nothing to send. */
  private async repeat(channel: StoredChannel): Promise<Failure | undefined | false> {
    if (!this.mustRepeat(channel)) return false
    const now = this.core.clock.now()
    const id = newId(now)
    const notices = (await this.stillFiring(channel.id)).map((notice) => ({ id, ...notice }))
    const failure = notices.length > 0 && (await this.send(channel, { id, notices }))
    if (!failure) this.repeatedAt.set(channel, now)
    return failure
  }

  private send(
    channel: StoredChannel,
    message: Pick<Message, 'id' | 'notices'>,
  ): Promise<Failure | undefined> {
    const { clock, jobs, publicUrl } = this.core
    return send(channel, { ...message, now: clock.now(), publicUrl: publicUrl() }, jobs)
  }

  private backoff(failures: number, { retryAfterMs = 0 }: Failure): number {
    const ms = Math.min(FIRST_RETRY_MS * 2 ** failures, LAST_RETRY_MS) * (0.75 + this.core.random() / 4)
    return Math.max(ms, Math.min(retryAfterMs, MAX_RETRY_AFTER_MS))
  }
}
