import type { Command } from 'commander'
import { wholeBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'

function declare(program: Command, name: string, description: string): Command {
  return program
    .command(name)
    .description(description)
    .argument('<url>', 'the Redis that holds the key')
    .argument('<key>', 'the key as Redis stores it; not a pattern')
    .option('--export <file>', 'first save what is deleted, as commands for redis-cli --pipe')
    .option('--yes', 'do it; without this, only the plan is shown')
    .option('--json', 'print the plan or the result as JSON')
}

export function declarePrune(program: Command): void {
  withConnectionOptions(declare(program, 'remove', 'delete a big key without blocking the server')).action(
    async (url, key, flags) => (await import('./command.ts')).removeCommand(url, key, flags),
  )
  withConnectionOptions(
    declare(program, 'trim', 'cap a list, sorted set or stream without blocking the server')
      .requiredOption(
        '--keep <count>',
        'how many elements stay; to keep none, use heatsink remove',
        wholeBetween(1, Number.MAX_SAFE_INTEGER),
      )
      .option('--end <end>', 'which stay: left or right of a list, highest or lowest of a sorted set'),
  ).action(async (url, key, flags) => (await import('./command.ts')).trimCommand(url, key, flags))
}
