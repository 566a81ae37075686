import { type Command, Option } from 'commander'
import { durationBetween } from '../arguments.ts'

export function declareDemo(program: Command): void {
  program
    .command('demo')
    .description('run a flash sale on a private Redis Cluster, and defuse it in the console')
    .addOption(
      new Option(
        '--console',
        'show the sale in the console until Ctrl-C (the default in a terminal)',
      ).conflicts(['once', 'duration', 'json']),
    )
    .option('--once', 'measure it bare, attached, with a rule and with copies, print a table and exit')
    .addOption(
      new Option('--duration <time>', 'how long each of those four storms lasts')
        .argParser(durationBetween('200ms', '10m'))
        .default(3000, '3s')
        .implies({ once: true }),
    )
    .addOption(new Option('--json', 'print those figures as JSON').implies({ once: true }))
    .action(async (flags) => {
      if (flags.console || (process.stdout.isTTY && !flags.once)) await (await import('./live.ts')).liveDemo()
      else await (await import('./command.ts')).demo(flags)
    })
}
