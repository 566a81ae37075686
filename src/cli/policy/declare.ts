import { type Command, Option } from 'commander'
import { durationBetween, wholeBetween } from '../arguments.ts'
import { withServerOptions } from '../server-options.ts'

const HELP = `
To change the policy:
  heatsink policy get > policy.yaml
  heatsink policy diff policy.yaml      after editing it
  heatsink policy apply policy.yaml -m "why"

Exit codes: 0 fine; 1 an error, an invalid policy or a conflict; 2 diff found differences, or check
found warnings; 3 some agents have not applied the policy.`

const version = wholeBetween(0, 1e9)
const load = () => import('./command.ts')

function changing(command: Command): Command {
  return command
    .option('-m, --message <text>', 'why, for the history')
    .option('--base <version>', 'refuse unless this is the current version', version)
    .option(
      '--wait <time>',
      'wait up to this long until every agent has applied it',
      durationBetween('100ms', '1h'),
    )
}

export function declarePolicy(program: Command): void {
  const policy = program
    .command('policy')
    .description("get, check, apply and explain the server's policy")
    .addHelpText('after', HELP)
  const command = (name: string, description: string): Command =>
    withServerOptions(policy.command(name).description(description))

  command('get', 'print the policy as it was written, under a line that records its version')
    .argument('[version]', 'an earlier version, to print without that line', version)
    .action(async (version, flags) => (await load()).get(version, flags))
  command('check', 'check a file, with or without a server')
    .argument('<file>', 'YAML or JSON')
    .action(async (file, flags) => (await load()).check(file, flags))
  command('diff', 'show what a file would change, or what a version changed')
    .argument('[file]', 'YAML or JSON')
    .option('--from <version>', 'in place of a file: compare this version', version)
    .option('--to <version>', 'with this one (default: the current one)', version)
    .action(async (file, flags) => (await load()).diff(file, flags))
  changing(command('apply', 'make a file the policy, unless someone has changed the policy since it was got'))
    .argument('<file>', 'YAML or JSON')
    .addOption(new Option('--force', 'replace whatever the server has').conflicts('base'))
    .action(async (file, flags) => (await load()).apply(file, flags))
  changing(command('rollback', 'apply the text of an earlier version, as a new version'))
    .argument('<version>', 'from heatsink policy history', version)
    .action(async (version, flags) => (await load()).rollback(version, flags))
  command('history', 'list the versions, newest first')
    .option('--limit <count>', 'how many', wholeBetween(1, 1000), 20)
    .action(async (flags) => (await load()).history(flags))
  command('status', 'show which agents have applied the policy').action(async (flags) =>
    (await load()).status(flags),
  )
  command('explain', 'show what applies to a key and why')
    .argument('<key>', 'as Redis stores it; not a pattern')
    .option('--deployment <name>', 'needed when the server has several')
    .option('--service <name>', 'only for this service')
    .action(async (key, flags) => (await load()).explain(key, flags))
}
