import { parseKey } from '../../redis/key.ts'
import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import { explain } from '../policy/explain.ts'
import type { Stacks } from '../policy/stacks.ts'
import { newId } from '../storage/ids.ts'
import type { Watch } from '../watch/watch.ts'
import { findRecord, sweepRecords } from './record.ts'
import { Recorder } from './recorder.ts'
import { rulesOf } from './rules.ts'
import { type Incident, incident, type TimelineEntry } from './schemas.ts'
import { addEntries, timelineOf } from './timeline.ts'

interface Uses {
  watch: Pick<Watch, 'evidence'>
  stacks: Pick<Stacks, 'of'>
}

const TOPIC = 'incidents'
const MAX_NOTES = 200

/** The record of what went wrong. Only the owner of a deployment writes an incident; anyone adds notes to it. */
export class Incidents {
  private readonly core: Core
  private readonly uses: Uses

  constructor(core: Core, uses: Uses) {
    this.core = core
    this.uses = uses
    core.retention.add(() => sweepRecords(core.db))
  }

  recorderFor(deployment: string): Recorder {
    const { watch, stacks } = this.uses
    return new Recorder(this.core, deployment, {
      evidence: () => watch.evidence(deployment),
      rulesFor(keys) {
        const layers = stacks.of(deployment)
        return keys.map((key) => explain(layers, parseKey(key)).find(({ rule }) => rule)?.rule ?? null)
      },
    })
  }

  async get(id: string): Promise<Incident> {
    const { db } = this.core
    const record = await findRecord(db, id)
    return incident.parse({
      ...record,
      timeline: await timelineOf(db, record),
      rules: rulesOf(record.lessons),
    })
  }

  async addNote(actor: Actor, id: string, text: string): Promise<TimelineEntry> {
    const at = this.core.clock.now()
    const note: TimelineEntry = { id: newId(at), at, kind: 'note', actor: actor.name, text }
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      async write(db) {
        const record = await findRecord(db, id)
        const notes = await db
          .selectFrom('timeline')
          .select('id')
          .where('incidentId', '=', id)
          .where('kind', '=', 'note')
          .execute()
        if (notes.length >= MAX_NOTES)
          throw new ApiError('TOO_LARGE', `An incident takes ${MAX_NOTES} notes.`)
        await addEntries(db, id, [note])
        return record
      },
      audit: ({ deployment }) => ({
        action: 'incident.note',
        summary: `added a note to incident ${id}`,
        deployment,
      }),
    })
    return note
  }

  async remove(actor: Actor, id: string): Promise<void> {
    await this.core.changes.commit({
      topic: TOPIC,
      actor,
      async write(db) {
        const record = await findRecord(db, id)
        if (record.state === 'open')
          throw new ApiError('CONFLICT', 'This incident is open. It closes when its alerts have ended.')
        await db.deleteFrom('incidents').where('id', '=', id).execute()
        await db.deleteFrom('timeline').where('incidentId', '=', id).execute()
        return record
      },
      audit: ({ deployment }) => ({
        action: 'incident.delete',
        summary: `deleted incident ${id}`,
        deployment,
      }),
    })
  }
}
