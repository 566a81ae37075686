import { type Command, Option } from 'commander'

/** What `withServerOptions` adds to a command's options. */
export interface ServerFlags {
  server?: string
  json?: boolean
}

// No --token: other users of the machine can read a command line.
export function withServerOptions(command: Command): Command {
  return command
    .addOption(new Option('--server <url>', 'where heatsink serve listens').env('HEATSINK_SERVER'))
    .option('--json', 'print the result as JSON')
    .addHelpText(
      'after',
      '\nThe token comes from HEATSINK_TOKEN, or from the file that HEATSINK_TOKEN_FILE names.',
    )
}
