import type { Db } from '../storage/tables.ts'
import { type Frame, merge } from './frame.ts'

export interface Stored extends Frame {
  at: number
  stepMs: number
}

interface Tier {
  stepMs: number
  keepMs: number
}

const MINUTE = 60_000
const HOUR = 60 * MINUTE
const DAY = 24 * HOUR

/** Finest first. Each is made from the one before. Together: under 6,000 rows for a deployment. */
export const TIERS: Tier[] = [
  { stepMs: 1000, keepMs: 15 * MINUTE },
  { stepMs: 10_000, keepMs: 2 * HOUR },
  { stepMs: MINUTE, keepMs: DAY },
  { stepMs: 10 * MINUTE, keepMs: 7 * DAY },
  { stepMs: HOUR, keepMs: 30 * DAY },
  { stepMs: DAY, keepMs: 730 * DAY },
]
const MAX_POINTS = 1500
const ROWS_PER_INSERT = 200

export const floorTo = (at: number, stepMs: number): number => Math.floor(at / stepMs) * stepMs

/** The frames that start in [from, to), oldest first. */
export async function readFrames(
  db: Db,
  deployment: string,
  stepMs: number,
  from: number,
  to: number,
): Promise<Stored[]> {
  const rows = await db
    .selectFrom('history')
    .select(['at', 'frame'])
    .where('deployment', '=', deployment)
    .where('stepMs', '=', stepMs)
    .where('at', '>=', from)
    .where('at', '<', to)
    .orderBy('at')
    .execute()
  return rows.map(({ at, frame }) => ({ ...JSON.parse(frame), at, stepMs }))
}

/** Two servers may own a deployment for a moment. The first frame stays. */
export async function writeFrames(db: Db, frames: [deployment: string, frame: Stored][]): Promise<void> {
  for (let start = 0; start < frames.length; start += ROWS_PER_INSERT) {
    const rows = frames
      .slice(start, start + ROWS_PER_INSERT)
      .map(([deployment, { at, stepMs, ...frame }]) => ({
        deployment,
        at,
        stepMs,
        frame: JSON.stringify(frame),
      }))
    await db
      .insertInto('history')
      .values(rows)
      .onConflict((row) => row.doNothing())
      .execute()
  }
}

/** The finest steps that reach back to `from`, and then finer ones for what has not been summed up yet. */
export async function readRange(
  db: Db,
  deployment: string,
  from: number,
  to: number,
  now: number,
): Promise<Stored[]> {
  const end = Math.min(to, now) + 1
  const fitting = TIERS.findIndex(
    ({ stepMs, keepMs }) => now - from <= keepMs + stepMs && (end - from) / stepMs <= MAX_POINTS,
  )
  const frames: Stored[] = []
  for (const { stepMs } of TIERS.slice(0, fitting + 1 || undefined).reverse()) {
    const last = frames.at(-1)
    const start = last ? last.at + last.stepMs : floorTo(from, stepMs)
    frames.push(...(await readFrames(db, deployment, stepMs, start, end)))
  }
  return frames
}

/**
 * Sums up the steps that ended in (since, now], and deletes what their tiers no longer keep. It works from the
 * database alone, so it carries on where a server that died left off.
 */
export async function downsample(db: Db, deployment: string, since: number, now: number): Promise<void> {
  for (const [index, { stepMs, keepMs }] of TIERS.entries()) {
    const finer = TIERS[index - 1]
    const end = floorTo(now, stepMs)
    if (!finer || end <= since) continue
    const last = await db
      .selectFrom('history')
      .select((eb) => eb.fn.max('at').as('at'))
      .where('deployment', '=', deployment)
      .where('stepMs', '=', stepMs)
      .executeTakeFirst()
    const steps = new Map<number, Frame[]>()
    for (const frame of await readFrames(db, deployment, finer.stepMs, (last?.at ?? -stepMs) + stepMs, end)) {
      const at = floorTo(frame.at, stepMs)
      steps.set(at, [...(steps.get(at) ?? []), frame])
    }
    await writeFrames(
      db,
      Array.from(steps, ([at, frames]) => [deployment, { ...merge(frames), at, stepMs }]),
    )
    for (const tier of index === TIERS.length - 1 ? [finer, { stepMs, keepMs }] : [finer]) {
      await db
        .deleteFrom('history')
        .where('deployment', '=', deployment)
        .where('stepMs', '=', tier.stepMs)
        .where('at', '<', now - tier.keepMs - tier.stepMs)
        .execute()
    }
  }
}
