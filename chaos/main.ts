import { randomInt } from 'node:crypto'
import { Command, Option } from 'commander'
import { durationBetween, wholeBetween } from '../src/cli/arguments.ts'
import { interruptible } from '../src/cli/interrupt.ts'
import { FAULTS } from './faults/all.ts'
import { PLANTS } from './plants.ts'
import { runChaos } from './run.ts'
import { linesFor } from './view.ts'

const MAX_SEED = 2 ** 31 - 1
const COULD_NOT_RUN = 2

const program = new Command('npm run chaos --')
  .description('run Heatsink under load and faults on a private cluster, and check every answer')
  .option('--seed <number>', 'fixes the faults and the load (default: random)', wholeBetween(0, MAX_SEED))
  .addOption(
    new Option('--duration <time>', 'for how long new faults begin')
      .argParser(durationBetween('1s', '24h'))
      .default(90_000, '90s'),
  )
  .option('--rate <number>', 'operations a second, in all', wholeBetween(500, 50_000), 1000)
  .addOption(new Option('--faults <name...>', 'only these').choices(Object.keys(FAULTS)))
  .addOption(
    new Option('--plant <fault...>', 'mistakes for the checker to catch').choices(Object.keys(PLANTS)),
  )
  .option('--history <file>', 'also write every operation here, as lines of JSON')
  .option('--json', 'print the report as JSON')
  .exitOverride(({ exitCode }) => process.exit(exitCode && COULD_NOT_RUN))
  .parse()

const { seed = randomInt(MAX_SEED), duration, rate, faults, plant, history, json } = program.opts()

await interruptible(async (signal) => {
  console.error(`Starting with seed ${seed}.`)
  const report = await runChaos({
    seed,
    rate,
    history,
    durationMs: duration,
    faults: faults ?? Object.keys(FAULTS),
    plants: plant ?? [],
    signal,
    log: console.error,
  })
  console.log(json ? JSON.stringify(report) : linesFor(report).join('\n'))
  process.exitCode = report.passed ? 0 : 1
}).catch((error) => program.error(`error: ${error.message}`))
