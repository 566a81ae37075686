import { type Command, InvalidArgumentError, Option } from 'commander'
import { durationBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'

const upTo = (max: number) => (text: string) => {
  if (/^\d+$/.test(text) && Number(text) >= 1 && Number(text) <= max) return Number(text)
  throw new InvalidArgumentError(`Give a whole number from 1 to ${max}.`)
}

const HELP = `
First make every client use sink.hash(key), sink.set(key) or a leaderboard on the key.
From the start of the split, other clients get WRONGTYPE.
The command can be stopped at any point. Running it again resumes.`

export function declareSplit(program: Command): void {
  const command = program
    .command('split')
    .description('move a big hash, set or sorted set into buckets while the application runs')
    .argument('<url>', 'the Redis that holds the key')
    .argument('<key>', 'the key as Redis stores it; not a pattern')
    .option('--buckets <count>', 'how many buckets it should have (default: a suggestion)', upTo(1024))
    .addOption(new Option('--reverse', 'make it one plain key again').conflicts('buckets'))
    .addOption(
      new Option('--restore', 'put back a deleted or evicted marker').conflicts(['buckets', 'reverse']),
    )
    .option('--yes', 'do it; without this, only the plan is shown')
    .option('--rate <members>', 'how many members to read each second (default: 250000)', upTo(100_000_000))
    .addOption(new Option('--no-throttle', 'read as fast as Redis answers').conflicts('rate'))
    .option('--force', 'go ahead although a node seems to lack the memory')
    .addOption(
      new Option('--duration <time>', 'how long the plan watches for clients of the plain key')
        .argParser(durationBetween('100ms', '10m'))
        .default(2000, '2s'),
    )
    .option('--json', 'print the plan or the result as JSON')
    .addHelpText('after', HELP)
  withConnectionOptions(command).action(async (url, key, flags) =>
    (await import('./command.ts')).splitCommand(url, key, flags),
  )
}
