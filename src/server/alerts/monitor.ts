import type { Core } from '../core.ts'
import type { Channels } from '../delivery/channels.ts'
import { type Addressed, enqueue } from '../delivery/outbox.ts'
import type { Recorder } from '../incidents/recorder.ts'
import { type Case, follow, newCase, newsOf } from './case.ts'
import { type Check, checkOf } from './judge.ts'
import { idOf, type Reading } from './readings.ts'
import type { AlertSettings } from './schemas.ts'
import type { Scene, Senses } from './senses.ts'
import { rank } from './severity.ts'
import type { Silences } from './silences.ts'
import { claimRevision, firingCases, saveCases } from './store.ts'
import { isIdle } from './track.ts'

/** A threshold that a campaign or a drill adds for one key, in its printed form. */
export interface Threshold {
  deployment: string
  key: string
  overPerSec: number
  /** Shown as the condition's name. */
  label: string
  /** Marks every alert that starts on this key meanwhile as a drill's. */
  drill?: boolean
}

export interface Rules {
  settings: AlertSettings
  checks: Check[]
  thresholds: Threshold[]
}

interface Helpers {
  senses: Senses
  recorder: Recorder
  channels: Channels
  silences: Silences
}

const MAX_CASES = 5000
/** A longer stall is not time in which anything was seen. */
const MAX_ELAPSED_MS = 5000
/** Figures alone are stored this often. */
const REFRESH_MS = 5000

/** Whatever must be stored at once when it changes. */
function stateOf({ alert, told, involved, protectedAt }: Case): string {
  if (!alert) return ''
  const { state, severity, conditions, drill, silenced, noData, incidentId } = alert
  return JSON.stringify([
    state,
    severity,
    conditions,
    drill,
    silenced,
    noData,
    incidentId,
    told,
    involved,
    protectedAt,
  ])
}

/** One deployment's alerts, on the server that owns it. */
export class Monitor {
  /** That of the database, as long as what is held here agrees with it. */
  private revision: number | undefined
  private cases = new Map<string, Case>()
  private tickedAt: number | undefined
  private refreshedAt = 0
  /** The cases whose figures have changed since they were stored. */
  private readonly unsaved = new Set<string>()
  private readonly echoes = new Set<string>()
  private readonly core: Core
  private readonly deployment: string
  private readonly helpers: Helpers

  constructor(core: Core, deployment: string, helpers: Helpers) {
    this.core = core
    this.deployment = deployment
    this.helpers = helpers
  }

  get idle(): boolean {
    return this.revision !== undefined && this.cases.size === 0 && this.helpers.recorder.idle
  }

  async tick(storedRevision: number, rules: Rules): Promise<void> {
    const { db, clock } = this.core
    const { senses, recorder } = this.helpers
    if (this.revision !== storedRevision) await this.load()
    const now = clock.now()
    const scene = await senses.read(now)
    // Until the write is through, this is ahead of the database. If it fails, the next tick loads again.
    this.revision = undefined
    const before = this.cases
    const cases = this.observe(scene, rules, now)
    recorder.observe(scene, cases, before, now)
    const notices = cases.flatMap((each) => this.announce(each, now))
    const refreshing = now - this.refreshedAt >= REFRESH_MS
    const changed = cases.filter((each) => this.mustSave(each, before.get(each.id), refreshing))
    const incidents = recorder.writes(refreshing, now)
    if (refreshing) this.refreshedAt = now
    this.cases = new Map(cases.filter(({ track }) => !isIdle(track)).map((each) => [each.id, each]))
    if (changed.length === 0 && !incidents) {
      this.revision = storedRevision
      return
    }
    const written = await db.transaction().execute(async (db) => {
      if (!(await claimRevision(db, this.deployment, storedRevision))) return false
      await saveCases(db, changed)
      await enqueue(db, notices, now)
      await incidents?.(db)
      return true
    })
    if (written) this.revision = storedRevision + 1
  }

  /** What has not fired is this server's alone, and is kept. */
  private async load(): Promise<void> {
    const firing = await firingCases(this.core.db, this.deployment)
    await this.helpers.recorder.load()
    const pending = [...this.cases.values()].filter(({ alert }) => !alert)
    this.cases = new Map([...pending, ...firing].map((each) => [each.id, each]))
    this.unsaved.clear()
  }

  private observe(scene: Scene, { settings, checks, thresholds }: Rules, now: number): Case[] {
    const elapsedMs = Math.max(0, Math.min(now - (this.tickedAt ?? now), MAX_ELAPSED_MS))
    this.tickedAt = now
    for (const id of this.echoes) if (!scene.readings.has(id)) this.echoes.delete(id)
    const added = new Map<string | null, Threshold[]>()
    for (const threshold of thresholds)
      added.set(threshold.key, [...(added.get(threshold.key) ?? []), threshold])
    const next = (old: Case, reading: Reading): Case => {
      const own = added.get(reading.key) ?? []
      const all = [...checks, ...own.map((threshold) => checkFor(threshold, settings))]
      const seen = {
        reading,
        reference: scene.reference(reading.on === 'key' ? reading.key : null),
        checks: all.filter((check) => check.applies(reading)),
        settings,
        elapsedMs,
      }
      return follow(
        old,
        seen,
        this.deployment,
        own.some(({ drill }) => drill),
        now,
      )
    }

    const cases = [...this.cases.values()].flatMap((old) => {
      const reading = scene.readings.get(old.id) ?? scene.missing(old.subject)
      return !old.alert && this.isEcho(reading) ? [] : next(old, reading)
    })
    for (const [id, reading] of scene.readings) {
      if (cases.length >= MAX_CASES) break
      if (this.cases.has(id) || this.isEcho(reading)) continue
      const begun = next(newCase(reading), reading)
      if (!isIdle(begun.track)) cases.push(begun)
    }
    return cases
  }

  /** Doctor has found a hot key that the agents' figures raise an alert for. The finding may outlast the heat. */
  private isEcho(reading: Reading): boolean {
    if (reading.finding !== 'hot-key') return false
    const timers = this.cases.get(idOf({ ...reading, on: 'key' }))?.track.timers ?? []
    if (timers.some(({ incident, fired }) => incident && fired)) this.echoes.add(idOf(reading))
    return this.echoes.has(idOf(reading)) || timers.some(({ incident }) => incident)
  }

  private announce(each: Case, now: number): Addressed[] {
    const { alert } = each
    if (!alert) return []
    alert.silenced = this.helpers.silences.cover(alert, now)
    return this.helpers.channels.all.flatMap(({ id, name, minSeverity, deployments }) => {
      const wanted =
        !alert.silenced &&
        // A drill is there to prove delivery, and is too mild to reach a high severity.
        (alert.drill || rank(alert.severity) >= rank(minSeverity)) &&
        (deployments.length === 0 || deployments.includes(alert.deployment))
      const notice = newsOf(alert, each.told[id], wanted)
      if (!notice) return []
      each.told = { ...each.told, [id]: { severity: alert.severity, drill: alert.drill } }
      return { ...notice, channel: { id, name } }
    })
  }

  private mustSave(each: Case, old: Case | undefined, refreshing: boolean): boolean {
    if (!each.alert) return false
    if (
      !this.unsaved.has(each.id) &&
      JSON.stringify([each.alert, each.track]) !== JSON.stringify([old?.alert, old?.track])
    )
      this.unsaved.add(each.id)
    const due = !old || stateOf(each) !== stateOf(old) || (refreshing && this.unsaved.has(each.id))
    if (due) this.unsaved.delete(each.id)
    return due
  }
}

function checkFor({ label, overPerSec }: Threshold, settings: AlertSettings): Check {
  const all = [{ metric: 'accessesPerSec' as const, over: overPerSec }]
  return checkOf({ on: 'key', name: label, enabled: true, incident: true, all, any: [] }, settings)
}
