import type { Random } from '../base/random.ts'

/** The busiest keys are always reported, and so are this many more that are hot or big here. */
const BUSIEST = 48
const NOTABLE = 64
/** And about this many of all the others, by lot. */
const DRAWN = 24
/** Fewer accesses a second than this round to none. */
const IDLE = 0.01

export interface Candidate {
  accesses: number
  notable: boolean
  /** The server has asked for it. */
  advised: boolean
  /** Set on one that is drawn by lot: the accesses a second that it stands for. */
  estimate?: number
}

/**
 * Picks the keys for one report. A key can be below the top in every process and still lead the fleet, so the
 * rest are drawn systematically, with a chance in proportion to their rate. Summed over the agents, `estimate`
 * is unbiased (Horvitz and Thompson, 1952), and the server then asks all of them for the keys that it ranks high.
 */
export function choose<Item extends Candidate>(all: Item[], random: Random): Item[] {
  const chosen: Item[] = []
  const rest: Item[] = []
  let notable = 0
  for (const [rank, item] of all.sort((a, b) => b.accesses - a.accesses).entries()) {
    const used = item.accesses >= IDLE
    if ((used && (rank < BUSIEST || item.advised)) || (item.notable && notable++ < NOTABLE)) chosen.push(item)
    else if (used) rest.push(item)
  }
  if (rest.length <= DRAWN) return [...chosen, ...rest]
  const step = rest.reduce((sum, { accesses }) => sum + accesses, 0) / DRAWN
  let untilNext = random() * step
  for (const item of rest) {
    untilNext -= Math.min(item.accesses, step)
    if (untilNext >= 0) continue
    untilNext += step
    item.estimate = Math.max(item.accesses, step)
    chosen.push(item)
  }
  return chosen
}
