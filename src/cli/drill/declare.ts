import { type Command, Option } from 'commander'
import { durationBetween, wholeBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'
import { withServerOptions } from '../server-options.ts'

const HELP = `
The drill's rules go to its own clients alone, and its alert is marked as a drill. That alert does reach people.
With an operator's token, also set HEATSINK_AGENT_TOKEN for those clients.
Exit codes: 0 all that applies fired; 1 an error; 2 something did not fire within the budget.`

export function declareDrill(program: Command): void {
  const command = program
    .command('drill')
    .description('rehearse a hot key with a bounded, read-only storm, and see what fires when')
    .argument('<url>', 'the Redis to aim at')
    .option('--campaign <id>', "aim at up to ten of this campaign's keys, in place of a scratch key")
    .option('--rate <reads>', 'reads a second on each key', wholeBetween(200, 5000), 1000)
    .option('--agents <count>', 'how many clients make them', wholeBetween(1, 8), 2)
    .addOption(
      new Option('--budget <time>', 'everything must fire within this')
        .argParser(durationBetween('1s', '15m'))
        .default(300_000, '5m'),
    )
    .option('--deployment <name>', "the server's name for this Redis, if its agents give one")
    .option('--yes', 'do it; without this, only the plan is shown')
    .addHelpText('after', HELP)
  withConnectionOptions(withServerOptions(command)).action(async (url, flags) =>
    (await import('./command.ts')).drill(url, flags),
  )
}
