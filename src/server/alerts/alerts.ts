import type { Core } from '../core.ts'
import { Channels } from '../delivery/channels.ts'
import { Courier } from '../delivery/courier.ts'
import { deliveries } from '../delivery/outbox.ts'
import { serveDelivery } from '../delivery/routes.ts'
import type { Deployments } from '../deployments/deployments.ts'
import type { Incidents } from '../incidents/incidents.ts'
import { inChunks } from '../storage/chunks.ts'
import { Monitor, type Rules, type Threshold } from './monitor.ts'
import { serveAlerts } from './routes.ts'
import type { Alert } from './schemas.ts'
import { Senses, type Sources } from './senses.ts'
import { Settings } from './settings.ts'
import { Silences } from './silences.ts'
import { keyHash, stillFiring } from './store.ts'

export type { Threshold }

export interface Alerted {
  key: string
  firedAt: number
  /** The first notice to each channel. Empty if there is no channel, or the alert is silenced. */
  deliveries: { channel: string; deliveredAt: number | null; error: string | null }[]
}

interface Uses extends Sources {
  deployments: Deployments
  incidents: Incidents
}

interface Own {
  settings: Settings
  silences: Silences
  channels: Channels
}

const TICK_MS = 1000

/** Judges each second the deployments that this server owns. */
export class Alerts {
  private readonly core: Core
  private readonly parts: Uses & Own
  private readonly sources: (() => Threshold[])[] = []
  private readonly monitors = new Map<string, Monitor>()

  private constructor(core: Core, parts: Uses & Own) {
    this.core = core
    this.parts = parts
  }

  static async start(core: Core, uses: Uses): Promise<Alerts> {
    const { db, jobs, retention } = core
    const settings = await Settings.start(core)
    const silences = await Silences.start(core, uses.deployments)
    const channels = await Channels.start(core)
    const alerts = new Alerts(core, { ...uses, settings, silences, channels })
    jobs.every('judging alerts', TICK_MS, () => alerts.tick())
    new Courier(core, channels, (channelId) => stillFiring(db, channelId))
    retention.add((before) => db.deleteFrom('alerts').where('resolvedAt', '<', before).execute())
    serveAlerts(core, uses.deployments, settings, silences)
    serveDelivery(core, channels)
    return alerts
  }

  /** `source` is asked each second. */
  watchFor(source: () => Threshold[]): void {
    this.sources.push(source)
  }

  /** The alerts on these keys that were firing at `since` or have fired after it. */
  async about(deployment: string, keys: string[], since: number): Promise<Alerted[]> {
    const { db } = this.core
    const found: Alerted[] = []
    await inChunks(keys, async (chunk) => {
      const alerts = db
        .selectFrom('alerts')
        .where(
          'subject',
          'in',
          chunk.map((key) => keyHash(deployment, key)),
        )
        .where((eb) => eb('resolvedAt', 'is', null).or('resolvedAt', '>', since))
      const rows = await alerts.select('alert').execute()
      const sent = await deliveries(db)
        .where('alertId', 'in', alerts.select('id'))
        .where('event', '=', 'firing')
        .execute()
      for (const row of rows) {
        const { id, key, firedAt }: Alert = JSON.parse(row.alert)
        const own = sent.filter(({ alertId }) => alertId === id)
        found.push({
          key: key as string,
          firedAt,
          deliveries: own.map(({ channel, deliveredAt, error }) => ({ channel, deliveredAt, error })),
        })
      }
    })
    return found.sort((a, b) => a.firedAt - b.firedAt)
  }

  private async tick(): Promise<void> {
    const { db, peers, jobs } = this.core
    const rows = await db.selectFrom('alertRevisions').selectAll().execute()
    const revisions = new Map(rows.map(({ deployment, revision }) => [deployment, revision]))
    const known = new Set(this.parts.deployments.list().map(({ name }) => name))
    const mine = new Set([...known, ...revisions.keys()].filter((name) => peers.owns(name)))
    for (const name of this.monitors.keys()) if (!mine.has(name)) this.monitors.delete(name)
    const thresholds = this.sources.flatMap((source) => source())
    const judge = async (name: string): Promise<void> => {
      const monitor = this.monitorOf(name)
      const { settings } = this.parts
      // A deployment that was removed has no conditions, so its alerts end and their channels are told.
      const rules: Rules = {
        settings: settings.current,
        checks: known.has(name) ? settings.checksFor(name) : [],
        thresholds: thresholds.filter(({ deployment }) => deployment === name),
      }
      await monitor.tick(revisions.get(name) ?? 0, rules)
      if (!known.has(name) && monitor.idle)
        await db.deleteFrom('alertRevisions').where('deployment', '=', name).execute()
    }
    await Promise.all([...mine].map((name) => jobs.run('judging alerts', () => judge(name))))
  }

  private monitorOf(name: string): Monitor {
    const { incidents, channels, silences } = this.parts
    const monitor =
      this.monitors.get(name) ??
      new Monitor(this.core, name, {
        senses: new Senses(name, this.parts),
        recorder: incidents.recorderFor(name),
        channels,
        silences,
      })
    this.monitors.set(name, monitor)
    return monitor
  }
}
