import { type Contender, contenders } from '../load/contenders.ts'
import type { Outcome } from '../load/drivers.ts'
import { quantile } from '../load/numbers.ts'
import type { Deployment } from './context.ts'
import { figure, type Row } from './report.ts'

export interface Timing {
  rounds: number
  roundMs: number
  /** Untimed load before each round: while the others take their turns, keys cool and caches expire. */
  leadInMs: number
}

export type Round<O extends Outcome = Outcome> = O & { perSec: number; commandsPerSec: number }
export type Rounds<O extends Outcome = Outcome> = Map<Contender, Round<O>[]>

/** Starts one job per contender. */
export async function startEach<R>(
  names: Contender[],
  start: (contender: Contender) => Promise<R>,
): Promise<Map<Contender, R>> {
  return new Map(await Promise.all(names.map(async (name) => [name, await start(name)] as const)))
}

/** Gives each contender one turn per round, reversing the order each time so that drift favours nobody. */
export async function interleave<R, O extends Outcome>(
  deployment: Deployment,
  runners: Map<Contender, R>,
  { rounds, roundMs, leadInMs }: Timing,
  run: (runner: R, ms: number) => Promise<O>,
): Promise<Rounds<O>> {
  const results: Rounds<O> = new Map([...runners.keys()].map((name) => [name, []]))
  const order = [...runners]
  for (let round = 0; round < rounds; round++, order.reverse()) {
    for (const [name, runner] of order) {
      await run(runner, leadInMs)
      const before = await deployment.commands()
      const outcome = await run(runner, roundMs)
      const commands = (await deployment.commands()) - before
      const seconds = outcome.ms / 1000
      results
        .get(name)
        ?.push({ ...outcome, perSec: outcome.calls / seconds, commandsPerSec: commands / seconds })
    }
  }
  return results
}

export function medianOf<T>(rounds: T[] | undefined, pick: (round: T) => number): number {
  return quantile((rounds ?? []).map(pick), 0.5)
}

export const rateOf = (rounds?: Round[]): number => medianOf(rounds, (round) => round.perSec)
export const commandRateOf = (rounds?: Round[]): number => medianOf(rounds, (round) => round.commandsPerSec)
export const commandsPerCallOf = (rounds?: Round[]): number =>
  medianOf(rounds, (round) => round.commandsPerSec / round.perSec)

/** The columns that every timed table starts with. */
export function rateRow(name: Contender, rounds: Round[], unit: string): Row {
  const rates = rounds.map((round) => round.perSec)
  return {
    Contender: contenders[name].label,
    [`${unit}/s`]: figure(rateOf(rounds)),
    'Slowest to fastest round': `${figure(Math.min(...rates))} to ${figure(Math.max(...rates))}`,
    'Commands/s at Redis': figure(commandRateOf(rounds)),
  }
}
