import type { RuleInput } from '../../policy/input.ts'
import type { Case } from '../alerts/case.ts'
import type { Scene } from '../alerts/senses.ts'
import { higher, rank } from '../alerts/severity.ts'
import { clipped, subjectOf } from '../alerts/words.ts'
import type { Core } from '../core.ts'
import { newId } from '../storage/ids.ts'
import type { Db } from '../storage/tables.ts'
import type { NodeEvidence } from '../watch/schemas.ts'
import { entriesOf, type Happening, type Member } from './entries.ts'
import { figuresOf, peakOf } from './figures.ts'
import { type IncidentRecord, saveRecord, titleOf } from './record.ts'
import { learn } from './rules.ts'
import type { Figures, OnsetEvidence, TimelineEntry } from './schemas.ts'
import { addEntries, borrowedEntries } from './timeline.ts'

export interface Witnesses {
  evidence(): Promise<NodeEvidence[]>
  /** The rule in force for each of these printed keys. */
  rulesFor(keys: string[]): (RuleInput | null)[]
}

/** The moment that a condition began to hold, kept in case it goes on to fire. */
interface Onset {
  at: number
  before: Figures | null
  peak: Figures
  /** Undefined until Redis has answered. */
  evidence?: OnsetEvidence
}

interface Open {
  record: IncidentRecord
  /** Until its evidence is stored. */
  onset?: Onset
  happenings: Happening[]
  urgent: boolean
}

/** An alert that fires this soon after the one before is taken to have the same cause. */
const RELATED_MS = 900_000
/** An incident closes once it has been without an alert for this long. */
const SETTLE_MS = 60_000
/** Rates are smoothed, so the seconds just before a condition held are already part of it. */
const BEFORE_MS = 15_000
const SAME_ONSET_MS = 3000
const LEARN_MS = 5000
const MAX_LEARNED = 20
const MAX_ALERTS = 200
const MAX_NAMES = 2000
const MAX_ENTRIES = 500

/** Opens, keeps and closes one deployment's incidents, as its alerts come and go. */
export class Recorder {
  private open: Open[] = []
  private recent: { at: number; figures: Figures }[] = []
  /** By case. */
  private onsets = new Map<string, Onset>()
  private lastOnset: Onset | undefined
  private learnedAt = 0
  private readonly core: Core
  private readonly deployment: string
  private readonly witnesses: Witnesses

  constructor(core: Core, deployment: string, witnesses: Witnesses) {
    this.core = core
    this.deployment = deployment
    this.witnesses = witnesses
  }

  get idle(): boolean {
    return this.open.length === 0
  }

  async load(): Promise<void> {
    const rows = await this.core.db
      .selectFrom('incidents')
      .select('record')
      .where('deployment', '=', this.deployment)
      .where('state', '=', 'open')
      .orderBy('id')
      .execute()
    this.open = rows.map((row) => ({ record: JSON.parse(row.record), happenings: [], urgent: false }))
  }

  /** Sets `involved`, `protectionNoted` and the alert's `incidentId` on the cases. `before` is the last second's. */
  observe(scene: Scene, cases: Case[], before: Map<string, Case>, now: number): void {
    const figures = figuresOf(scene)
    this.recent = [...this.recent.filter(({ at }) => now - at <= BEFORE_MS), { at: now, figures }]
    const waiting = cases.filter(
      ({ involved, track }) => !involved && track.timers.some(({ incident }) => incident),
    )
    this.onsets = new Map(waiting.map(({ id }) => [id, this.onsets.get(id) ?? this.onsetAt(now, figures)]))
    for (const onset of new Set(this.onsets.values())) onset.peak = peakOf(onset.peak, figures)

    const members = cases.filter((each): each is Member => each.alert !== null)
    for (const member of members) this.place(member, before.get(member.id), figures, now)
    const learning = now - this.learnedAt >= LEARN_MS
    if (learning) this.learnedAt = now
    for (const open of this.open) {
      const { record } = open
      const own = members.filter(({ involved, alert }) => involved && alert.incidentId === record.id)
      if (own.length > 0) record.peak = peakOf(record.peak, figures)
      if (learning || open.urgent) this.learnFrom(record, own)
      record.endedAt = own.length > 0 ? null : (record.endedAt ?? now)
      if (record.endedAt === null || now - record.endedAt < SETTLE_MS) continue
      Object.assign(record, { state: 'closed', closedAt: now, after: figures })
      open.urgent = true
    }
  }

  /** What must be stored in the same transaction as the alerts, if anything. */
  writes(refreshing: boolean, now: number): ((db: Db) => Promise<void>) | undefined {
    const due = this.open.filter(({ urgent, onset }) => refreshing || urgent || onset?.evidence)
    this.open = this.open.filter(({ record }) => record.state === 'open')
    if (due.length === 0) return undefined
    return async (db) => {
      for (const open of due) await write(db, open, now)
    }
  }

  private onsetAt(now: number, figures: Figures): Onset {
    if (this.lastOnset && now - this.lastOnset.at < SAME_ONSET_MS) return this.lastOnset
    const [oldest] = this.recent
    const onset: Onset = { at: now, before: oldest && oldest.at < now ? oldest.figures : null, peak: figures }
    void this.core.jobs.run('taking evidence', async () => {
      onset.evidence = { at: now, nodes: await this.witnesses.evidence() }
    })
    this.lastOnset = onset
    return onset
  }

  private place(member: Member, old: Case | undefined, figures: Figures, now: number): void {
    const { alert, track } = member
    // While one condition hands over to another that has yet to fire, the alert stays in its incident.
    const belongs =
      alert.state === 'firing' &&
      track.timers.some(({ incident, fired }) => incident && (fired || member.involved))
    let open = member.involved ? this.open.find(({ record }) => record.id === alert.incidentId) : undefined
    const happened = (kind: Happening['kind'], at = now): void => {
      if (!open) return
      open.happenings.push({ kind, at, member })
      open.urgent = true
    }
    if (open && (!belongs || open.record.drill !== alert.drill)) {
      happened('resolved')
      copy(open.record, member)
      open = undefined
    }
    member.involved = belongs
    if (!belongs) return
    if (!open) {
      // An alert that was firing over something lesser, such as size, is in trouble only from now.
      const onset = this.onsets.get(member.id)
      const startedAt = old?.alert ? (onset?.at ?? now) : alert.startedAt
      open = this.join(member, onset ?? this.onsetAt(now, figures), startedAt, now)
      member.protectionNoted = false
      happened('detected', startedAt)
      happened('fired')
    } else if (old?.alert && rank(alert.severity) > rank(old.alert.severity)) happened('escalated')
    if (member.protectedAt !== null && !member.protectionNoted) {
      happened('protected', Math.max(member.protectedAt, open.record.startedAt))
      member.protectionNoted = true
    }
    copy(open.record, member)
  }

  private join({ alert }: Member, onset: Onset, startedAt: number, now: number): Open {
    const name = clipped(subjectOf(alert), 200)
    let open = this.open.findLast(
      ({ record }) =>
        record.drill === alert.drill &&
        (now - record.lastJoinedAt <= RELATED_MS || record.names.includes(name)),
    )
    if (!open) {
      open = { record: this.newRecord(alert, onset, startedAt, now), onset, happenings: [], urgent: true }
      this.open.push(open)
    }
    const { record } = open
    const isNew = alert.incidentId !== record.id
    alert.incidentId = record.id
    if (isNew) record.alertCount++
    if (isNew && record.alerts.length < MAX_ALERTS) record.alerts.push(alert)
    if (record.names.length < MAX_NAMES && !record.names.includes(name)) record.names.push(name)
    const subjects = record.names.length < MAX_NAMES ? record.names.length : record.alertCount
    record.title = titleOf(record.alerts[0] ?? alert, subjects)
    record.startedAt = Math.min(record.startedAt, startedAt)
    record.lastJoinedAt = now
    return open
  }

  private newRecord(
    { severity, drill }: Member['alert'],
    { before, peak }: Onset,
    startedAt: number,
    now: number,
  ): IncidentRecord {
    return {
      id: newId(now),
      deployment: this.deployment,
      title: '',
      state: 'open',
      severity,
      drill,
      alertCount: 0,
      startedAt,
      endedAt: null,
      before,
      peak,
      after: null,
      alerts: [],
      lessons: [],
      names: [],
      entries: 0,
      lastJoinedAt: now,
      closedAt: null,
    }
  }

  private learnFrom(record: IncidentRecord, members: Member[]): void {
    const keys = members.flatMap(({ reading }) => reading?.live ?? []).slice(0, MAX_LEARNED)
    if (keys.length === 0) return
    const rules = this.witnesses.rulesFor(keys.map(({ key }) => key))
    for (const [at, live] of keys.entries()) record.lessons = learn(record.lessons, live, rules[at] ?? null)
  }
}

function copy(record: IncidentRecord, { alert }: Member): void {
  const at = record.alerts.findIndex(({ id }) => id === alert.id)
  if (at >= 0) record.alerts[at] = alert
  record.severity = higher(record.severity, alert.severity)
}

async function write(db: Db, open: Open, now: number): Promise<void> {
  const { record, onset } = open
  const own = entriesOf(open.happenings).slice(0, MAX_ENTRIES - record.entries)
  record.entries += own.length
  if (record.state === 'closed')
    own.push({ kind: 'closed', at: now, actor: null, text: 'No alert for a minute.' })
  const entries: TimelineEntry[] = own.map((entry) => ({ ...entry, id: newId(now) }))
  if (record.state === 'closed') entries.push(...(await borrowedEntries(db, record)))
  Object.assign(open, { happenings: [], urgent: false })
  await saveRecord(db, record)
  await addEntries(db, record.id, entries)
  if (!onset?.evidence) return
  open.onset = undefined
  if (onset.evidence.nodes.length > 0)
    await db
      .updateTable('incidents')
      .set({ evidence: JSON.stringify(onset.evidence) })
      .where('id', '=', record.id)
      .execute()
}
