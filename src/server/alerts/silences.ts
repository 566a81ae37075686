import { compileGlob } from '../../policy/glob.ts'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { ApiError } from '../http/errors.ts'
import { millisecondsOf } from '../http/fields.ts'
import { newId } from '../storage/ids.ts'
import type { Db, Tables } from '../storage/tables.ts'
import { idOf, nameOf } from './readings.ts'
import type { Alert, NewSilence, Silence } from './schemas.ts'
import { findAlert } from './store.ts'
import { clipped, span, subjectOf } from './words.ts'

type Row = Tables['silences']

const TOPIC = 'silences'
const MAX_SILENCES = 1000
const MAX_MS = 366 * 86_400_000

function coverOf({ subject, deployment, match, from, until }: Row): (alert: Alert, now: number) => boolean {
  const matches = compileGlob(match ?? '*')
  const id: string | undefined = subject === null ? undefined : JSON.parse(subject)
  return (alert, now) =>
    from <= now &&
    now < until &&
    (deployment ?? alert.deployment) === alert.deployment &&
    (id === undefined
      ? matches(nameOf(alert)) || (alert.key !== null && matches(alert.key))
      : id === idOf(alert))
}

/** A silenced alert fires, is listed and makes an incident, but no channel is told. */
export class Silences {
  private covers: ReturnType<typeof coverOf>[] = []
  private readonly core: Core
  private readonly deployments: Deployments

  private constructor(core: Core, deployments: Deployments) {
    this.core = core
    this.deployments = deployments
  }

  static async start(core: Core, deployments: Deployments): Promise<Silences> {
    const silences = new Silences(core, deployments)
    core.retention.add(() => core.db.deleteFrom('silences').where('until', '<', core.clock.now()).execute())
    await core.changes.follow(TOPIC, async () => {
      silences.covers = (await silences.unexpired(core.db)).map(coverOf)
    })
    return silences
  }

  cover(alert: Alert, now: number): boolean {
    return this.covers.some((covers) => covers(alert, now))
  }

  async list(): Promise<Silence[]> {
    return (await this.unexpired(this.core.db)).map(({ subject: _, ...silence }) => silence)
  }

  async add(actor: Actor, given: NewSilence): Promise<Silence> {
    const now = this.core.clock.now()
    const from = new Date(given.from ?? now).getTime()
    const until = given.for ? from + millisecondsOf(given.for) : new Date(given.until ?? 0).getTime()
    if (!(until > Math.max(from, now) && until - now <= MAX_MS))
      throw new ApiError(
        'INVALID_ARGUMENT',
        'A silence must end after it starts, in the future and within a year.',
      )
    const alert = given.alertId ? await findAlert(this.core.db, given.alertId) : undefined
    const deployment =
      alert?.deployment ?? (given.deployment ? this.deployments.named(given.deployment) : null)
    const what = clipped(alert ? subjectOf(alert) : (given.match ?? 'everything'), 200)
    const silence: Silence = {
      id: newId(now),
      alertId: alert?.id ?? null,
      deployment,
      match: given.match ?? null,
      about: deployment ? `${what} in ${deployment}` : what,
      from,
      until,
      reason: given.reason,
      createdBy: actor.name,
    }
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      write: async (db) => {
        if ((await this.unexpired(db)).length >= MAX_SILENCES)
          throw new ApiError('TOO_LARGE', `There are ${MAX_SILENCES} silences already. Use a glob.`)
        const subject = alert ? JSON.stringify(idOf(alert)) : null
        await db
          .insertInto('silences')
          .values({ ...silence, subject })
          .execute()
      },
      audit: () => ({
        action: 'silence.add',
        summary: `silenced ${silence.about} for ${span(until - from)}${given.reason && `: ${given.reason}`}`,
        deployment,
      }),
    })
    return silence
  }

  async remove(actor: Actor, id: string): Promise<void> {
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      write: (db) =>
        db
          .deleteFrom('silences')
          .where('id', '=', id)
          .returning(['about', 'deployment'])
          .executeTakeFirstOrThrow(() => new ApiError('NOT_FOUND', 'No silence has this id.')),
      audit: ({ about, deployment }) => ({
        action: 'silence.remove',
        summary: `ended the silence of ${about}`,
        deployment,
      }),
    })
  }

  private unexpired(db: Db): Promise<Row[]> {
    return db
      .selectFrom('silences')
      .selectAll()
      .where('until', '>', this.core.clock.now())
      .orderBy('id')
      .execute()
  }
}
