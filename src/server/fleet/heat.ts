import { accessesIn, idOf, MAX_ADVISED_KEYS, unpackRates } from '../../agent/protocol.ts'
import type { AdviceMessage } from '../../agent/to-agent.ts'
import { placesFor } from '../../engine/copies/demand.ts'
import { isDrill } from '../drill/protocol.ts'
import type { Sum, SummedKey } from './sum.ts'

const COOL_AFTER_MS = 5000
const MAX_PLACES = 1000
/** Agents are asked for exact figures on a key once its estimate is this near to hot. */
const ASK_FROM = 0.25

interface Heated {
  since: number
  /** When its sum last held at least half of a threshold. */
  warmAt: number
}

/** Which keys of one deployment are hot. The sum is held to the thresholds that each process holds its own to. */
export class Heat {
  private heated = new Map<string, Heated>()

  update({ keys, limits }: Sum, now: number): void {
    const heated = new Map<string, Heated>()
    for (const row of keys) {
      const id = idOf(row)
      const before = this.heated.get(id)
      const level = Math.max(accessesIn(row.rates) / limits.hot, (row.rates[1] ?? 0) / limits.hotBytes)
      const wasWarm = before !== undefined && now - before.warmAt < COOL_AFTER_MS
      const warmAt = level >= (wasWarm ? 0.5 : 1) ? now : (before?.warmAt ?? Number.NEGATIVE_INFINITY)
      // An agent that finds it hot because it was told so is no evidence.
      const local = row.reason !== undefined && row.reason !== 'fleet'
      if (local || now - warmAt < COOL_AFTER_MS) heated.set(id, { since: before?.since ?? now, warmAt })
    }
    this.heated = heated
  }

  /** Null unless it is hot, in sum or in some agent. */
  since(row: SummedKey): number | null {
    return this.heated.get(idOf(row))?.since ?? null
  }

  advice({ keys, limits }: Sum, now: number): AdviceMessage['keys'] {
    return keys
      .flatMap((row) => {
        const hot = now - (this.heated.get(idOf(row))?.warmAt ?? Number.NEGATIVE_INFINITY) < COOL_AFTER_MS
        if (!hot && (row.estimate ?? 0) < limits.hot * ASK_FROM) return []
        const { accesses, reads, cached, refused, bytes } = unpackRates(row.rates)
        const unabsorbed = Math.max(reads - cached - refused, 0)
        const load = Math.max(
          unabsorbed / limits.copy,
          (unabsorbed * bytes) / (accesses || 1) / limits.copyBytes,
        )
        const places = Math.min(placesFor(load), MAX_PLACES)
        // A drill must not take a share of a limit from real traffic.
        const drilled = (row.callers ?? []).reduce(
          (sum, each) => sum + (isDrill(each.service) ? each.readsPerSec : 0),
          0,
        )
        const demand = Math.round(Math.max(accesses - cached - drilled, 0))
        return [{ key: row.key, tag: row.tag, hot, places, demand, agents: row.agents ?? 1 }]
      })
      .slice(0, MAX_ADVISED_KEYS)
  }
}
