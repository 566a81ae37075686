import { setTimeout as sleep } from 'node:timers/promises'
import { systemClock } from '../../base/clock.ts'
import { noop } from '../../base/noop.ts'
import { type Key, toArgument, wholeKey } from '../../redis/key.ts'
import { type Info, parseInfo } from '../connect/connect.ts'
import type { Census } from './census.ts'
import { type Sizer, STEP_BUDGET } from './sizer.ts'
import type { StepResult } from './sizing.ts'
import { Throttle } from './throttle.ts'

/** No encoding stores an element in less. */
const MIN_ELEMENT_BYTES = 2
/** The server idles between two steps, so fewer and longer ones finish sooner. */
const UNTHROTTLED_BUDGET = 2 * STEP_BUDGET
const RECENT_KEYS = 2048
const MAX_PROBED_DBS = 256

/** How far the walk of one node has come. It always agrees with what the census holds. */
export interface Position {
  /** The current db, and those still to come. */
  dbs: number[]
  /** Null once SCAN has finished the current db. */
  cursor: string | null
  /** Keys that SCAN has named, and that are not sized yet. */
  pending: Key[]
  refused: number
}

export interface WalkOptions {
  census: Census
  source: number
  match?: string
  throttle: boolean
  /** Collections that could hold this many elements are always counted. */
  elementsOfInterest: number
  shouldStop(): boolean
}

/** The dbs that hold keys, with how many where the server says. */
export async function dbsOf(sizer: Sizer, info: Info | undefined): Promise<Map<number, number | undefined>> {
  if (info) {
    const lines = Object.entries(info).filter(([name]) => /^db\d+$/.test(name))
    return new Map(lines.map(([name, line]) => [Number(name.slice(2)), Number(/keys=(\d+)/.exec(line)?.[1])]))
  }
  const dbs = new Map([[0, undefined]])
  const exists = (db: number) => sizer.redis.select(db).catch(() => false)
  while (dbs.size < MAX_PROBED_DBS && (await exists(dbs.size))) dbs.set(dbs.size, undefined)
  await exists(0)
  return dbs
}

export const infoOf = (sizer: Sizer) => sizer.redis.info().then(parseInfo, () => undefined)

/** Whether counting a key's elements could change what the server evicts. */
export function countingDisturbs(sizer: Sizer, info: Info | undefined): boolean {
  return !sizer.noTouch && info?.role !== 'slave' && /lru|lfu/.test(info?.maxmemory_policy ?? 'lru')
}

async function roundTripOf({ redis }: Sizer): Promise<number> {
  const start = systemClock.now()
  await redis.ping().catch(noop)
  return systemClock.now() - start
}

/** Feeds one node's keys to the census, from `position` until the last db ends or it is told to stop. */
export async function walk(sizer: Sizer, info: Info | undefined, position: Position, options: WalkOptions) {
  const { census, source, match = '*', shouldStop } = options
  const throttle = options.throttle ? new Throttle(await roundTripOf(sizer)) : undefined
  const gentle = countingDisturbs(sizer, info)

  const send = (db: number, cursor: string | null, names: StepResult['rest']) => {
    const toRank = gentle ? Number.POSITIVE_INFINITY : census.longest.floor
    const collection = MIN_ELEMENT_BYTES * Math.min(options.elementsOfInterest, toRank)
    const step = sizer.step({
      db,
      scan: names.length || cursor === null ? undefined : { cursor, match },
      names,
      budget: throttle?.budget ?? UNTHROTTLED_BUDGET,
      countFrom: { string: census.options.thresholds.stringBytes, collection },
    })
    step.catch(noop)
    return step
  }

  for (let db = position.dbs[0]; db !== undefined; db = position.dbs[0]) {
    // SCAN repeats keys when the table shrinks, and those are keys that it has just given.
    let recent = new Set<Key>()
    let older = recent
    let ahead: Promise<StepResult> | undefined
    while (position.cursor !== null || position.pending.length) {
      if (shouldStop()) return
      const sentAt = systemClock.now()
      const result: StepResult = await (ahead ?? send(db, position.cursor, position.pending.map(toArgument)))
      const answeredAt = systemClock.now()
      if (result.cursor !== undefined) position.cursor = result.cursor === '0' ? null : result.cursor
      position.pending = result.rest.map(wholeKey)
      position.refused += result.refused
      // Unthrottled, the server works on the next step while this one is added up.
      const more = position.cursor !== null || result.rest.length > 0
      ahead = more && !throttle ? send(db, position.cursor, result.rest) : undefined

      if (recent.size > RECENT_KEYS) [older, recent] = [recent, new Set()]
      for (const sized of result.sized()) {
        if (recent.has(sized.key) || older.has(sized.key)) continue
        recent.add(sized.key)
        census.add(sized, source)
      }
      const pauseMs = throttle?.after(answeredAt - sentAt)
      if (pauseMs) await sleep(Math.max(1, answeredAt + pauseMs - systemClock.now()))
    }
    position.dbs.shift()
    position.cursor = '0'
  }
}

/** Counts the elements of the few listed keys that the walk left uncounted. */
export async function countListed(sizer: Sizer, census: Census, source: number): Promise<void> {
  const listed = [...census.biggest.list(), ...census.biggestNoTtl.list()]
  const uncounted = listed.filter((key) => key.source === source && key.elements === undefined)
  for (const db of new Set(uncounted.map((key) => key.db))) {
    const keys = uncounted.filter((key) => key.db === db)
    const sized = await sizer.size([...new Set(keys.map(({ key }) => key))], db)
    const byName = new Map(sized.map((found) => [found.key, found]))
    for (const key of keys) {
      const found = byName.get(key.key)
      if (found?.type === key.type) key.elements = found.elements
      census.rankByElements(key, source)
    }
  }
}
