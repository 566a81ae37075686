import { type Command, InvalidArgumentError, Option } from 'commander'
import { address, durationBetween } from '../arguments.ts'

const HELP = `
Environment (each also as <name>_FILE, the path of a file that holds it):
  HEATSINK_TOKEN      the admin token; without it, one is generated on the first start
  HEATSINK_DATABASE   the same as --database, but hidden from other users of the machine`

function origin(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined
  if (url && /^https?:$/.test(url.protocol) && url.href === `${url.origin}/`) return url.origin
  throw new InvalidArgumentError('Give a URL with no path, such as https://heatsink.example.com.')
}

export function declareServe(program: Command): void {
  program
    .command('serve')
    .description('see and govern the whole fleet from a web console and an HTTP API')
    .addOption(
      new Option('--listen <host:port>', 'where people and agents connect')
        .argParser(address)
        .default(address('7380'), '127.0.0.1:7380'),
    )
    .option('--data <folder>', 'where the SQLite database is kept', 'heatsink-data')
    .option('--database <url>', 'a PostgreSQL database in its place, which several servers can share')
    .option('--public-url <url>', 'where people open the console, for links in alerts', origin)
    .option(
      '--retention <time>',
      'how long history and the audit log are kept (default: 90d)',
      durationBetween('1d', '3650d'),
    )
    .addHelpText('after', HELP)
    .action(async (flags) => (await import('./command.ts')).serve(flags))
}
