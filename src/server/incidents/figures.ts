import type { Scene } from '../alerts/senses.ts'
import { type Figures, figures } from './schemas.ts'

function most(values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null)
  return known.length > 0 ? Math.max(...known) : null
}

export function figuresOf({ view, nodes }: Scene): Figures {
  const totals = view?.totals
  const asked = totals && totals.readsPerSec + totals.writesPerSec
  return {
    accessesPerSec: asked ?? null,
    redisPerSec: totals?.redisPerSec ?? null,
    redisP99Ms: view?.health.timings.redis.p99 ?? null,
    commandsPerSec: most(nodes.map((node) => node.commandsPerSec)),
    cpuPercent: most(nodes.map(({ cpu }) => cpu && cpu * 100)),
    latencyMs: most(nodes.map((node) => node.pingMs)),
  }
}

/** The highest of each figure, whenever it was. */
export function peakOf(...all: Figures[]): Figures {
  const fields = figures.keyof().options
  return Object.fromEntries(fields.map((field) => [field, most(all.map((each) => each[field]))])) as Figures
}
