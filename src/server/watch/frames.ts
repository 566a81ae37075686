import type { Rates } from '../../engine/report-types.ts'
import { sum } from '../../inspect/doctor/evidence.ts'
import type { DeploymentView } from '../fleet/schemas.ts'
import {
  DEPLOYMENT_FIELDS,
  type Frame,
  KEY_FIELDS,
  MAX_KEYS,
  MAX_NODES,
  NODE_FIELDS,
  pack,
} from '../history/frame.ts'
import type { NodeLoad } from './schemas.ts'

export const accessesOf = ({ readsPerSec, writesPerSec }: Rates): number => readsPerSec + writesPerSec

/** This second of a deployment, for its history. Undefined if nothing is known of it. */
export function frameOf(view: DeploymentView | undefined, nodes: NodeLoad[]): Frame | undefined {
  if (!view && nodes.length === 0) return undefined
  const over = (
    field: 'commandsPerSec' | 'cpu' | 'pingMs' | 'expiredPerSec',
    combine: typeof sum,
  ): number | null => {
    const known = nodes.flatMap((node) => node[field] ?? [])
    return known.length > 0 ? combine(known) : null
  }
  const highest = (values: number[]): number => Math.max(...values)
  const accessesPerSec = view ? accessesOf(view.totals) : null
  const commandsPerSec = over('commandsPerSec', sum)
  const cpu = over('cpu', highest)
  return {
    seconds: 1,
    agentSeconds: view ? 1 : 0,
    all: pack(DEPLOYMENT_FIELDS, {
      accessesPerSec,
      peakPerSec: accessesPerSec,
      redisPerSec: view?.totals.redisPerSec ?? null,
      hotKeys: view?.keys.filter(({ hot }) => hot).length ?? null,
      p99Ms: view?.health.timings.redis.p99 ?? null,
      commandsPerSec,
      peakCommandsPerSec: commandsPerSec,
      cpu,
      peakCpu: cpu,
      pingMs: over('pingMs', highest),
      expiredPerSec: over('expiredPerSec', sum),
      fetchesPerSec: view?.health.fetchesPerSec ?? null,
      hitRate: view?.health.hitRate ?? null,
      loadsPerSec: view?.health.loadsPerSec ?? null,
    }),
    nodes: nodes
      .slice(0, MAX_NODES)
      .map((load) => [
        load.node,
        pack(NODE_FIELDS, { ...load, peakCommandsPerSec: load.commandsPerSec, peakCpu: load.cpu }),
      ]),
    keys: (view?.keys ?? []).slice(0, MAX_KEYS).map((each) => {
      const accesses = accessesOf(each)
      const figures = { ...each, accessesPerSec: accesses, peakPerSec: accesses }
      return [each.key, pack(KEY_FIELDS, figures)]
    }),
  }
}
