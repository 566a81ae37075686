import { systemClock } from '../../base/clock.ts'
import type { RedisNode } from '../connect/connect.ts'
import { Census } from './census.ts'
import { DEFAULT_THRESHOLDS } from './grade.ts'
import { Sizer } from './sizer.ts'
import type { SizedKey } from './types.ts'
import { countListed, dbsOf, infoOf, type Position, walk } from './walk.ts'

export interface NodeScanOptions {
  durationMs: number
  /** The default is every db. */
  db?: number
  top?: number
  slots?: boolean
  throttle?: boolean
  signal?: AbortSignal
}

export interface NodeScan {
  complete: boolean
  biggest: SizedKey[]
  longest: SizedKey[]
  /** Totals, templates, slots and expiries of the keys that were seen. */
  census: Census
  /** Commands that the server refused. Without `memory`, sizes are guesses. */
  denied: string[]
}

/** Scans one node for as long as it is given. A denied SCAN throws the server's error. */
export async function scanNode(node: RedisNode, options: NodeScanOptions): Promise<NodeScan> {
  const { durationMs, db, top = 10, slots = false, throttle = true, signal } = options
  const deadline = systemClock.now() + durationMs
  const census = new Census({ top, slots, thresholds: DEFAULT_THRESHOLDS })
  const sizer = await Sizer.open(node)
  try {
    const info = await infoOf(sizer)
    const dbs = db === undefined ? [...(await dbsOf(sizer, info)).keys()] : [db]
    const position: Position = { dbs, cursor: '0', pending: [], refused: 0 }
    await walk(sizer, info, position, {
      census,
      source: 0,
      throttle,
      elementsOfInterest: DEFAULT_THRESHOLDS.elements,
      shouldStop: () => Boolean(signal?.aborted) || systemClock.now() > deadline,
    })
    await countListed(sizer, census, 0)
    return {
      complete: !position.dbs.length && !position.refused,
      biggest: census.biggest.list(),
      longest: census.longest.list(),
      census,
      denied: [...sizer.denied],
    }
  } finally {
    sizer.close()
  }
}
