import { type Command, Option } from 'commander'
import { durationBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'
import { sourceOption } from '../top/declare.ts'

const EXIT_CODES = `
Exit codes: 0 a report was printed, 1 error.
With --strict also: 2 there are findings, 3 there are none, but checks were skipped.`

export function declareDoctor(program: Command): void {
  const time = (flags: string, help: string, parse: (text: string) => number) =>
    new Option(flags, help).argParser((text) => `${parse(text)}ms`)
  const command = program
    .command('doctor')
    .description('watch Redis for a few seconds, and say what is wrong and what to do first')
    .argument('<url>', 'a Redis URL')
    .addOption(time('--duration <time>', 'how long to watch (default: 3s)', durationBetween('100ms', '1m')))
    .addOption(
      time('--since <time>', 'how far back the slow log counts (default: 5m)', durationBetween('1s', '30d')),
    )
    .addOption(sourceOption())
    .option('--strict', 'exit with 2 on findings, and with 3 on skipped checks')
    .option('--json', 'print the report as JSON')
  withConnectionOptions(command)
    .addHelpText('after', EXIT_CODES)
    .action(async (url, flags) => (await import('./command.ts')).runDoctor(url, flags))
}
