import type { Command } from 'commander'
import { withConnectionOptions } from '../connection.ts'

const URL_HELP = 'a server, or any node of a cluster'
const KEY_HELP = 'as Redis stores it, with any keyPrefix'

export function declareCopies(program: Command): void {
  withConnectionOptions(
    program
      .command('copies')
      .description("show the node, version and age of each of a key's copies")
      .argument('<url>', URL_HELP)
      .argument('<key>', KEY_HELP)
      .option('--on <url>', 'the dedicated Redis that holds the copies')
      .option('--user <name>', "only this ACL user's copies")
      .option('--json', 'print the copies as JSON'),
  ).action(async (url, key, options) => (await import('./command.ts')).copies(url, key, options))

  withConnectionOptions(
    program
      .command('place')
      .description('show where a key lives, and a hash tag that lands on each node')
      .argument('<url>', URL_HELP)
      .argument('[key]', KEY_HELP)
      .option('--node <host:port>', 'the primary that you want a tag for')
      .option('--json', 'print the placement as JSON'),
  ).action(async (url, key, options) => (await import('./command.ts')).place(url, key, options))
}
