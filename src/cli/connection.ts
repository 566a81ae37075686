import type { Command } from 'commander'
import type { ConnectOptions } from '../inspect/connect/settings.ts'

/** Every command's exit codes. An interruption gives 128 plus the signal's number. */
export const EXIT = {
  fine: 0,
  error: 1,
  /** There are findings, or `--fail-over` was tripped. */
  findings: 2,
  /** The command ran, but did not see or do everything. */
  incomplete: 3,
} as const

/** What `withConnectionOptions` adds to a command's options. */
export type ConnectionFlags = Pick<
  ConnectOptions,
  'username' | 'tlsCa' | 'tlsCert' | 'tlsKey' | 'tlsServername' | 'timeout'
>

const HELP = `
URLs:
  redis://[user:password@]host:port[/db]   one server, or any node of a cluster
  rediss://...                             the same over TLS
  redis+sentinel://host:port,host:port/name[/db]

Environment:
  HEATSINK_REDIS_USERNAME, HEATSINK_REDIS_PASSWORD         for the servers
  HEATSINK_SENTINEL_USERNAME, HEATSINK_SENTINEL_PASSWORD   for the Sentinels`

// No --password: other users of the machine can read a command line.
export function withConnectionOptions(command: Command): Command {
  return command
    .option('--username <name>', 'the ACL user')
    .option('--tls-ca <file>', 'the certificate authority to trust, as PEM')
    .option('--tls-cert <file>', 'the client certificate, as PEM')
    .option('--tls-key <file>', 'its private key, as PEM')
    .option('--tls-servername <name>', "the name on the servers' certificates")
    .option('--timeout <time>', 'how long to wait for a connection or a reply (default: 10s)')
    .addHelpText('after', HELP)
}

/** The connection's share of a command's options, for `connect` or a call that wraps it. */
export function connectionOf(flags: ConnectionFlags): ConnectOptions {
  const { username, tlsCa, tlsCert, tlsKey, tlsServername, timeout } = flags
  return { username, tlsCa, tlsCert, tlsKey, tlsServername, timeout }
}
