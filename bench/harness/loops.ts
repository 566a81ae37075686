import type { LoopOptions, start } from '../jobs/loop.ts'
import type { Contender } from '../load/contenders.ts'
import type { Bench, Deployment } from './context.ts'
import { startEach } from './rounds.ts'

export type Loop = Omit<LoopOptions, 'contender' | 'endpoint'>

/** Starts a process per contender on one workload, and warms them one at a time. */
export async function startLoops(
  bench: Bench,
  { endpoint }: Deployment,
  names: Contender[],
  loop: Loop,
  warmUpMs: number,
) {
  const runners = await startEach(names, (contender) =>
    bench.spawn<typeof start>('loop', { ...loop, contender, endpoint }),
  )
  for (const runner of runners.values()) await runner.warmUp(warmUpMs)
  return runners
}
