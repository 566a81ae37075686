import { type Command, Option } from 'commander'
import { durationBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'

export const sourceOption = () =>
  new Option('--source <name>', 'how to measure heat')
    .choices(['auto', 'hotkeys', 'monitor', 'lfu'])
    .default('auto')

export function declareTop(program: Command): void {
  const command = program
    .command('top')
    .description('show the hottest keys and templates, live or from a saved MONITOR log')
    .argument('<url or file>', 'a Redis URL, a MONITOR log, or - for a log on standard input')
    .option(
      '--duration <time>',
      'how long to watch (default: 1m in a terminal, else 3s)',
      durationBetween('100ms', '1h'),
    )
    .addOption(sourceOption())
    .option('--top <count>', 'how many keys and templates to list (default: 20)')
    .option('--json', 'print the report as JSON')
  withConnectionOptions(command)
    .addHelpText('after', '\nExit codes: 0 done, 1 error, 3 a node or a line of the log was left out.')
    .action(async (target, flags) => (await import('./command.ts')).runTop(target, flags))
}
