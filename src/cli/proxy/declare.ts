import { type Command, InvalidArgumentError, Option } from 'commander'
import type { Address } from '../../inspect/connect/url.ts'
import { withConnectionOptions } from '../connection.ts'

/** A port alone means loopback. */
function address(text: string): Address {
  const [, bracketed, host, port] = /^(?:(?:\[(.+)\]|([^:\s]*)):)?(\d{1,5})$/.exec(text.trim()) ?? []
  if (port && Number(port) <= 65_535) return { host: bracketed || host || '127.0.0.1', port: Number(port) }
  throw new InvalidArgumentError('Give host:port, such as 127.0.0.1:6380, or a port alone for loopback.')
}

const upTo = (most: number) => (text: string) => {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= most) return Number(text)
  throw new InvalidArgumentError(`Give a whole number from 1 to ${most}.`)
}

export function declareProxy(program: Command): void {
  const command = program
    .command('proxy')
    .description('protect Redis from the clients of any language, as one standalone server')
    .argument('<url>', 'the Redis behind it; its login is used only to find the nodes')
    .addOption(
      new Option('--listen <host:port>', 'where clients connect')
        .argParser(address)
        .default(address('6380'), '127.0.0.1:6380'),
    )
    .option('--policy <file>', 'the rules, as YAML or JSON; read again when it changes')
    .option('--admin <host:port>', 'serve /metrics, /health and /ready here', address)
    .option('--workers <count>', 'how many processes serve clients', upTo(64), 1)
    .option('--max-connections <count>', 'for each worker (default: 10000)', upTo(1_000_000))
    .option('--announce <host:port>', 'the address that cluster clients are told', address)
    .option('--listen-cert <file>', 'serve TLS with this certificate, as PEM')
    .option('--listen-key <file>', 'its private key, as PEM')
    .option('--listen-ca <file>', 'require client certificates from this authority')
  withConnectionOptions(command).action(async (url, flags) =>
    (await import('./command.ts')).proxy(url, flags),
  )
}
