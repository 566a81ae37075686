import type { Core } from './core.ts'
import { Fleet } from './fleet/fleet.ts'

/** Wires the server's features together, each after those that it uses. */
export async function startParts(_core: Core) {
  const fleet = new Fleet()
  return { fleet }
}

export type Parts = Awaited<ReturnType<typeof startParts>>
