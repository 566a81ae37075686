import { rm } from 'node:fs/promises'
import { systemClock } from '../../base/clock.ts'
import { noop } from '../../base/noop.ts'
import { SLOT_COUNT } from '../../redis/slots.ts'
import { connect, type Deployment } from '../connect/connect.ts'
import { Census } from './census.ts'
import { loadProgress, saveProgress } from './checkpoint.ts'
import type { Plan } from './options.ts'
import type { Outcome } from './report.ts'
import { type LiveScan, ShardScan } from './shard-scan.ts'

const PROGRESS_MS = 200
const SAVE_MS = 10_000

const layoutOf = ({ shards }: Deployment) => JSON.stringify(shards.map(({ slots }) => slots))

export async function scanLive(url: string, plan: Plan): Promise<Outcome> {
  const deployment = await connect(url, plan)
  try {
    const outcome = await scanShards(deployment, plan)
    if (deployment.kind === 'cluster' && !plan.signal?.aborted) {
      const now = await connect(url, plan).catch(noop)
      now?.close()
      if (now && layoutOf(now) !== layoutOf(deployment)) {
        outcome.gaps.push('Slots moved during the scan, so their keys may be missed or counted twice.')
      }
    }
    return outcome
  } finally {
    deployment.close()
  }
}

async function scanShards(deployment: Deployment, plan: Plan): Promise<Outcome> {
  const { url, kind, shards, flavour, version } = deployment
  const { top, thresholds, match, resume, limits } = plan
  const slots = plan.slots ?? kind === 'cluster'
  const settings = {
    url,
    match,
    top,
    thresholds,
    slots,
    'fail-over': limits.elements,
    shards: layoutOf(deployment),
  }
  const saved = resume ? await loadProgress(resume, settings) : undefined
  const startedAt = saved?.startedAt ?? Date.now()
  const census = new Census({ top, thresholds, slots, groupAs: plan.groupAs })
  if (saved) census.restore(saved.census)
  const scan: LiveScan = { deployment, census, plan, notes: new Set() }
  if (saved) scan.notes.add(`This goes on from a scan that began at ${new Date(startedAt).toISOString()}.`)
  const scans = shards.map((_, index) => new ShardScan(scan, index, saved?.shards[index] ?? null))

  // Saves take turns. One that fails gives its error in place of a rejection.
  let saving: Promise<Error | undefined> = Promise.resolve(undefined)
  const save = () => {
    saving = saving.then(async () => {
      if (!resume) return undefined
      const progress = {
        settings,
        startedAt,
        census: census.save(),
        shards: scans.map((each) => each.progress),
      }
      return saveProgress(resume, progress).then(
        () => undefined,
        (error: Error) => error,
      )
    })
    return saving
  }
  const timers = [
    systemClock.every(SAVE_MS, save),
    systemClock.every(PROGRESS_MS, () => {
      const expected = scans.reduce((sum, { progress }) => sum + (progress?.expectedKeys ?? Number.NaN), 0)
      const fraction = expected && !match ? Math.min(1, census.keys / expected) : undefined
      plan.onProgress?.({ keys: census.keys, bytes: census.bytes, fraction })
    }),
  ]
  await Promise.all(scans.map((each) => each.run()))
  for (const stop of timers) stop()
  if (!census.keys && scans.every(({ fault }) => fault)) throw scans[0]?.fault

  const gaps = scans.flatMap((each) => each.gaps())
  const finished = scans.every((each) => each.finished)
  if (!finished && plan.signal?.aborted) gaps.unshift('The scan was interrupted.')
  const served = shards
    .flatMap((shard) => shard.slots)
    .reduce((sum, [first, last]) => sum + last - first + 1, 0)
  if (served < SLOT_COUNT) gaps.push(`No node serves ${SLOT_COUNT - served} of the cluster's slots.`)

  const unsaved = await (finished ? saving.then(noop) : save())
  if (unsaved) scan.notes.add(`The scan cannot be resumed. ${unsaved.message}`)
  if (finished && resume) await rm(resume, { force: true }).catch(noop)

  return {
    census,
    source: url,
    url,
    at: startedAt,
    nodes: scans.map((each) => ({
      node: each.shard.primary.address,
      replica: each.progress?.address === each.shard.primary.address ? undefined : each.progress?.address,
      server: flavour && `${flavour} ${version}`,
      complete: each.finished && !each.gaps().length,
    })),
    estimated: scans.some(({ progress }) => progress?.denied.includes('memory')),
    gaps,
    notes: [...scan.notes],
    resume: finished || unsaved ? undefined : resume,
  }
}
