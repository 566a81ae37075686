import { randomUUID } from 'node:crypto'
import { once } from 'node:events'
import { parseServerOptions } from '../../agent/options.ts'
import { readPem } from '../../inspect/connect/settings.ts'
import { type Address, parseRedisUrl, printAddress, printUrl } from '../../inspect/connect/url.ts'
import { visible } from '../../inspect/text.ts'
import { type ServiceOptions, startService } from '../../proxy/service.ts'
import { isWorker, runWorker } from '../../proxy/worker.ts'
import { type ConnectionFlags, connectionOf, EXIT } from '../connection.ts'
import { interruptible } from '../interrupt.ts'

interface Flags extends ConnectionFlags {
  listen: Address
  policy?: string
  server?: string
  service?: string
  deployment?: string
  admin?: Address
  workers: number
  maxConnections?: number
  announce?: Address
  listenCert?: string
  listenKey?: string
  listenCa?: string
}

const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const

const log: ServiceOptions['log'] = (level, message) =>
  console.error(`${new Date().toISOString()} ${level}: ${visible(message)}`)

async function tlsOf({ listenCert, listenKey, listenCa }: Flags): Promise<ServiceOptions['tls']> {
  if (!listenCert && !listenKey && !listenCa) return undefined
  if (!listenCert || !listenKey) throw new Error('Serving TLS needs both --listen-cert and --listen-key.')
  const [cert, key, ca] = await Promise.all([listenCert, listenKey, listenCa].map(readPem))
  return { cert, key, ca }
}

function serverOf({ server: url, service, deployment }: Flags): ServiceOptions['server'] {
  if (url === undefined) {
    if ((service ?? deployment) !== undefined) throw new Error('--service and --deployment need --server.')
    return undefined
  }
  const settings = parseServerOptions({ url, service, deployment })
  if (!settings.token)
    throw new Error('--server needs a token with the agent role, in HEATSINK_TOKEN or HEATSINK_TOKEN_FILE.')
  return { ...settings, cohort: randomUUID() }
}

export async function proxy(url: string, flags: Flags): Promise<void> {
  if (isWorker) return runWorker()
  // Operators send it to ask for a reload, which must not take their Redis away.
  process.on('SIGHUP', () => log('info', 'Ignored SIGHUP: a policy file is read again whenever it changes.'))
  await interruptible(async (signal) => {
    const stopped = once(signal, 'abort')
    const service = await startService({
      url,
      upstream: connectionOf(flags),
      listen: flags.listen,
      tls: await tlsOf(flags),
      announce: flags.announce && printAddress(flags.announce),
      maxConnections: flags.maxConnections,
      server: serverOf(flags),
      policyFile: flags.policy,
      admin: flags.admin,
      workers: flags.workers,
      log,
    })
    console.log(`Listening on ${printAddress(service.address)}, in front of ${printUrl(parseRedisUrl(url))}`)
    if (service.admin) console.log(`Metrics at http://${printAddress(service.admin)}/metrics`)
    await stopped
    log('info', 'Draining.')
    await service.stop()
    process.exitCode = EXIT.fine
  }, STOP_SIGNALS)
}
