import type { Core } from './core.ts'

/** Wires the server's features together, each after those that it uses. */
export async function startParts(_core: Core) {
  return {}
}

export type Parts = Awaited<ReturnType<typeof startParts>>
