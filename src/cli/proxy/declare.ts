import { type Command, Option } from 'commander'
import { address, wholeBetween } from '../arguments.ts'
import { withConnectionOptions } from '../connection.ts'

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
    .option('--server <url>', 'report to heatsink serve, with the token in HEATSINK_TOKEN')
    .option('--service <name>', "the proxy's name on that server (default: proxy)")
    .option('--deployment <name>', "that server's name for this Redis")
    .option('--admin <host:port>', 'serve /metrics, /health and /ready here', address)
    .option('--workers <count>', 'how many processes serve clients', wholeBetween(1, 64), 1)
    .option('--max-connections <count>', 'for each worker (default: 10000)', wholeBetween(1, 1_000_000))
    .option('--announce <host:port>', 'the address that cluster clients are told', address)
    .option('--listen-cert <file>', 'serve TLS with this certificate, as PEM')
    .option('--listen-key <file>', 'its private key, as PEM')
    .option('--listen-ca <file>', 'require client certificates from this authority')
  withConnectionOptions(command).action(async (url, flags) =>
    (await import('./command.ts')).proxy(url, flags),
  )
}
