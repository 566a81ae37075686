import { Alerts } from './alerts/alerts.ts'
import type { Core } from './core.ts'
import { Fleet } from './fleet/fleet.ts'

/** Wires the server's features together, each after those that it uses. */
export async function startParts(core: Core) {
  const fleet = new Fleet()
  const alerts = new Alerts(core)
  return { fleet, alerts }
}

export type Parts = Awaited<ReturnType<typeof startParts>>
