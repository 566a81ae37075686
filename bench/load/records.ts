import { keyHash } from '../../src/server/alerts/store.ts'
import { testNotice } from '../../src/server/delivery/notice.ts'
import type { Frame } from '../../src/server/history/frame.ts'
import { floorTo, TIERS, writeFrames } from '../../src/server/history/store.ts'
import { peakOf } from '../../src/server/incidents/figures.ts'
import { saveRecord } from '../../src/server/incidents/record.ts'
import { addEntries } from '../../src/server/incidents/timeline.ts'
import { inChunks } from '../../src/server/storage/chunks.ts'
import { newId } from '../../src/server/storage/ids.ts'
import { openDatabase, type Storage } from '../../src/server/storage/open.ts'
import type { Db, Tables } from '../../src/server/storage/tables.ts'

export const DEPLOYMENT = 'shop'
export const DAY_MS = 86_400_000
const ALERTS_PER_INCIDENT = 10

export interface Size {
  days: number
  incidents: number
  versions: number
  audit: number
  campaigns: number
}

export const policyText = (version: number): string =>
  JSON.stringify(
    { rules: Array.from({ length: 20 }, (_, n) => ({ match: `kind${n}:*`, maxStale: `${version + n}s` })) },
    null,
    2,
  )

function insert<Name extends keyof Tables>(db: Db, table: Name, rows: Tables[Name][]): Promise<void> {
  return inChunks(rows, (chunk) =>
    db
      .insertInto(table)
      .values(chunk as never)
      .execute(),
  )
}

async function addIncident(db: Db, at: number, number: number): Promise<void> {
  const [id, endedAt, deployment] = [newId(at), at + 60_000, DEPLOYMENT]
  const alerts = Array.from({ length: ALERTS_PER_INCIDENT }, (_, n) => ({
    ...testNotice('', newId(at), at).alert,
    deployment,
    key: `product:${number}:${n}`,
    summary: 'Read 25,000 times a second, which is 31% of its node. None of that is absorbed.',
    incidentId: id,
  }))
  const names = alerts.map(({ key }) => key)
  await saveRecord(db, {
    ...{ id, deployment, title: `Hot key ${names[0]}`, state: 'closed', severity: 'warning', drill: false },
    ...{ alertCount: alerts.length, alerts, names, lessons: [], entries: 2 * alerts.length },
    ...{
      startedAt: at,
      lastJoinedAt: at,
      endedAt,
      closedAt: endedAt,
      before: null,
      peak: peakOf(),
      after: null,
    },
  })
  const entries = alerts.flatMap(({ key, summary }) =>
    (['fired', 'resolved'] as const).map((kind) => ({
      id: newId(at),
      at,
      kind,
      actor: null,
      text: `${key}: ${summary}`,
    })),
  )
  await addEntries(db, id, entries)
  await insert(
    db,
    'alerts',
    alerts.map((alert) => ({
      ...{ id: alert.id, deployment, subject: keyHash(deployment, alert.key), incidentId: id },
      ...{ firing: null, resolvedAt: endedAt, alert: JSON.stringify(alert), memory: '{}' },
    })),
  )
}

function campaignAt(at: number): Tables['campaigns'] {
  const keys = Array.from({ length: 100 }, (_, n) => `sale:${at}:${n}`)
  const figures = { copies: 1, limitPerSec: 2000, alertOverPerSec: 1000, warmAt: at }
  const plan = { keys, rule: { match: keys[0] }, ...figures, exactKeys: [], reasons: [], warnings: [] }
  const asked = { name: 'sale', service: null, peakPerSec: 1000, startsAt: at, maxStale: '1s' }
  const content = JSON.stringify({ ...asked, plan, createdAt: at, createdBy: 'admin' })
  return {
    id: newId(at),
    deployment: DEPLOYMENT,
    content,
    endsAt: at + 1,
    cancelledAt: null,
    cancelledBy: null,
  }
}

/** Every tier as far back as it is kept, with 100 keys and 6 nodes in each frame. */
async function addHistory(db: Db, now: number, spanMs: number): Promise<void> {
  const series = (prefix: string, length: number): Frame['keys'] =>
    Array.from({ length }, (_, n) => [`${prefix}:${n}`, [1234, 2345, 1200, 34, 567.8, 1_263_616]])
  const frame = { all: [90_000, 99_000, 9000], nodes: series('node', 6), keys: series('product', 100) }
  for (const { stepMs, keepMs } of TIERS) {
    const [length, seconds] = [Math.floor(Math.min(keepMs, spanMs) / stepMs), stepMs / 1000]
    const step = { ...frame, seconds, agentSeconds: seconds, stepMs }
    await writeFrames(
      db,
      Array.from({ length }, (_, n) => [
        DEPLOYMENT,
        { ...step, at: floorTo(now, stepMs) - (n + 1) * stepMs },
      ]),
    )
  }
}

/** Fills an empty database with what a server would have gathered in `size.days`. */
export async function fillDatabase(storage: Storage, size: Size): Promise<void> {
  const [now, spanMs] = [Date.now(), size.days * DAY_MS]
  const spread = (length: number) =>
    Array.from({ length }, (_, n) => Math.floor(now - spanMs * (1 - n / length)))
  const database = await openDatabase(storage)
  const fill = async (db: Db) => {
    const unpolled = {
      connection: null,
      schedule: JSON.stringify({ doctorEvery: null, scanWindow: null }),
      foundNodes: '[]',
      agentNodes: '[]',
    }
    await insert(db, 'deployments', [{ name: DEPLOYMENT, createdAt: now - spanMs, ...unpolled }])
    for (const [n, at] of spread(size.incidents).entries()) await addIncident(db, at, n)
    const version = (at: number, n: number) => ({
      version: n + 1,
      text: policyText(n + 1),
      author: 'admin',
      message: '',
      at,
    })
    await insert(db, 'policies', spread(size.versions).map(version))
    const change = {
      actor: 'admin',
      action: 'action.take',
      summary: 'cached a key',
      deployment: DEPLOYMENT,
      key: null,
    }
    await insert(
      db,
      'audit',
      spread(size.audit).map((at) => ({ id: newId(at), at, ...change })),
    )
    await insert(db, 'campaigns', spread(size.campaigns).map(campaignAt))
    await addHistory(db, now, spanMs)
  }
  await database
    .transaction()
    .execute(fill)
    .finally(() => database.destroy())
}
