import type { Command } from 'commander'
import { wholeBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'

const HELP = `
Examples:
  heatsink scan redis://cache.internal:6379 --html report.html
  heatsink scan shard1.rdb shard2.rdb --fail-over 10MB
  heatsink scan today.json --compare monday.json

Exit codes: 0 done, 1 error, 2 --fail-over tripped, 3 partial scan`

export function declareScan(program: Command): void {
  const command = program
    .command('scan')
    .description('find big keys, and where memory goes, on a server or in RDB files')
    .argument('<source...>', 'a Redis URL, or RDB files (- is standard input)')
    .option('--match <glob>', 'only keys that match')
    .option('--top <n>', 'how many keys each ranking lists', wholeBetween(1, 10_000), 20)
    .option('--big-string <size>', 'a string is big from this length (default: 32KB)')
    .option(
      '--big-elements <n>',
      'a collection is big from this many (default: 5000)',
      wholeBetween(1, 2 ** 32),
    )
    .option('--big-collection <size>', 'or from this much memory (default: 1MB)')
    .option(
      '--fail-over <limit>',
      'exit with 2 if a key is big, huge, or over a size or a number of elements',
    )
    .option('--compare <report.json>', 'show what has grown since an earlier --json report')
    .option('--json', 'print the report as JSON')
    .option('--csv <file>', 'write the report as CSV (- is standard output)')
    .option('--html <file>', 'write the report as one page with a treemap (- is standard output)')
    .option('--slots', 'add up memory by slot, as is done for a cluster or several files')
    .option('--primary', 'read primaries even where there are healthy replicas')
    .option('--no-throttle', 'do not let the server rest between batches')
    .option('--resume <file>', 'keep progress in this file, and go on from it if it exists')
  withConnectionOptions(command)
    .addHelpText('after', HELP)
    .action(async (sources, flags) => (await import('./command.ts')).scanCommand(sources, flags))
}
