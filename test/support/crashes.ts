import { setTimeout as sleep } from 'node:timers/promises'
import { freePort } from '../../src/demo/servers/ports.ts'
import { type PrivateServer, stopAll } from '../../src/demo/servers/server.ts'
import type { Campaign } from '../../src/server/campaigns/schemas.ts'
import type { Incident, IncidentSummary, TimelineEntry } from '../../src/server/incidents/schemas.ts'
import type { PolicyDocument } from '../../src/server/policy/schemas.ts'
import type { Storage } from '../../src/server/storage/open.ts'
import { alertAtOnce, type Program, type ServerProcess, startServerProcess } from './served.ts'
import { startRedis } from './servers.ts'

export const KINDS = ['policies', 'campaigns', 'cancellations', 'incidents', 'notes'] as const
type Kind = (typeof KINDS)[number]

/** Something that the server has acknowledged. */
interface Receipt {
  kind: Kind
  id: string | number
  kept(server: ServerProcess): Promise<boolean>
}

/** Under the server's own limit. */
const NOTES_PER_INCIDENT = 190
const HOUR_MS = 3_600_000

/** Each writes once, and gives what was acknowledged. `notes` counts the attempts on each incident so far. */
function writers({ call }: ServerProcess, deployment: string, notes: Map<string, number>) {
  let count = 0
  let cancellable: string | undefined
  const campaignAt = (server: ServerProcess, id: string) =>
    server.call<Campaign>('GET', `/api/campaigns/${id}`)
  const incidentAt = (server: ServerProcess, id: string) =>
    server.call<Incident>('GET', `/api/incidents/${id}`)

  async function policy(): Promise<Receipt> {
    const text = JSON.stringify({ rules: [{ match: `${deployment}:${count++}:*`, maxStale: '1s' }] })
    const { version } = await call<PolicyDocument>('PUT', '/api/policy', { text, baseVersion: await base() })
    const kept: Receipt['kept'] = async (server) =>
      (await server.call<PolicyDocument>('GET', `/api/policy/versions/${version}`)).text === text
    return { kind: 'policies', id: version, kept }
  }
  const base = async () => (await call<PolicyDocument>('GET', '/api/policy')).version

  async function campaign(): Promise<Receipt> {
    if (cancellable) {
      const { id } = await call<Campaign>('DELETE', `/api/campaigns/${cancellable}`)
      cancellable = undefined
      return {
        kind: 'cancellations',
        id,
        kept: async (it) => (await campaignAt(it, id)).state === 'cancelled',
      }
    }
    const [name, startsAt] = [`sale-${count++}`, Date.now() + HOUR_MS]
    const sale = { name, deployment, keys: [name], peakPerSec: 1000, maxStale: '1s' }
    const { id } = await call<Campaign>('POST', '/api/campaigns', {
      ...sale,
      startsAt,
      endsAt: startsAt + HOUR_MS,
    })
    cancellable = id
    return { kind: 'campaigns', id, kept: async (it) => (await campaignAt(it, id)).keys[0] === name }
  }

  /** The server writes incidents by itself, so one counts as acknowledged once the API has shown it. */
  async function incident(): Promise<Receipt | undefined> {
    const listed = await call<IncidentSummary[]>('GET', `/api/incidents?deployment=${deployment}`)
    const id = listed.find((each) => !notes.has(each.id))?.id
    if (!id) return undefined
    notes.set(id, 0)
    const kept: Receipt['kept'] = async (server) => {
      const { alerts, timeline } = await incidentAt(server, id)
      const stored = await server.call<unknown[]>('GET', `/api/alerts?incidentId=${id}`)
      return alerts.length === 1 && stored.length === 1 && timeline.some(({ kind }) => kind === 'fired')
    }
    return { kind: 'incidents', id, kept }
  }

  async function note(): Promise<Receipt | undefined> {
    const [incidentId, written] = [...notes].find(([, written]) => written < NOTES_PER_INCIDENT) ?? []
    if (!incidentId) return void (await sleep(5))
    notes.set(incidentId, (written ?? 0) + 1)
    const text = `Note ${count++}`
    const { id } = await call<TimelineEntry>('POST', `/api/incidents/${incidentId}/notes`, { text })
    const kept: Receipt['kept'] = async (server) =>
      (await incidentAt(server, incidentId)).timeline.some((entry) => entry.id === id && entry.text === text)
    return { kind: 'notes', id, kept }
  }

  return [policy, campaign, incident, note]
}

/** Once an incident has opened, kills the server in the instant that it acknowledges one of `last`. */
async function writeUntilKilled(server: ServerProcess, writes: ReturnType<typeof writers>, last: Kind) {
  const receipts: Receipt[] = []
  const deadline = AbortSignal.timeout(40_000)
  let opened = false
  let killed: Promise<void> | undefined
  const keepWriting = async (write: (typeof writes)[number]) => {
    while (!killed) {
      deadline.throwIfAborted()
      const receipt = await write().catch((error) => {
        if (!killed) throw error
      })
      if (receipt) receipts.push(receipt)
      opened ||= receipt?.kind === 'incidents'
      if (opened && receipt?.kind === last) killed ??= server.kill()
      // So that a round stays within the versions that the server keeps.
      if (!opened) await sleep(Math.random() * 20)
    }
  }
  await Promise.all(writes.map(keepWriting))
  await killed
  return receipts
}

/** Kills a server `kills` times amid writes. After each restart, it looks for all that was acknowledged. */
export async function killWhileWriting(program: Program, storage: Storage, kills: number) {
  const port = await freePort()
  const nodes: PrivateServer[] = []
  const notes = new Map<string, number>()
  const acknowledged = Object.fromEntries(KINDS.map((kind) => [kind, 0])) as Record<Kind, number>
  const lost: string[] = []
  const restartsMs: number[] = []
  let server = await startServerProcess(program, storage, port)
  try {
    await alertAtOnce(server, 'latencyMs', 0)
    for (let round = 0; round < kills; round++) {
      // Each deployment has one incident, so each round needs a Redis of its own.
      const [name, redis] = [`shop-${round}`, await startRedis()]
      nodes.push(redis)
      await server.call('POST', '/api/deployments', { name, connection: { url: redis.url } })
      const last = KINDS.at(-1 - (round % KINDS.length)) as Kind
      const receipts = await writeUntilKilled(server, writers(server, name, notes), last)
      const killedAt = performance.now()
      server = await startServerProcess(program, storage, port)
      restartsMs.push(performance.now() - killedAt)
      for (const { kind, id, kept } of receipts) {
        acknowledged[kind]++
        if (!(await kept(server).catch(() => false))) lost.push(`${kind} ${id}`)
      }
    }
    const incidents = await server.call<IncidentSummary[]>('GET', '/api/incidents')
    return { acknowledged, lost, restartsMs, incidents: incidents.length }
  } finally {
    await server.kill()
    await stopAll(nodes)
  }
}
