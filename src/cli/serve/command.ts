import { once } from 'node:events'
import { destination, pino } from 'pino'
import { secretFromEnv } from '../../base/secret.ts'
import type { Address } from '../../inspect/connect/url.ts'
import { startServer } from '../../server/server.ts'
import { EXIT } from '../connection.ts'
import { interruptible } from '../interrupt.ts'

interface Flags {
  listen: Address
  data: string
  database?: string
  publicUrl?: string
  retention?: number
}

const LOOPBACK = /^(localhost|127(\.\d+){3}|::1)$/i
const MIN_EXPOSED_TOKEN = 16

function adminTokenFor({ host }: Address): string | undefined {
  const token = secretFromEnv('HEATSINK_TOKEN')?.trim()
  if (token === undefined) return undefined
  if (!/^[ -~]+$/.test(token))
    throw new Error('HEATSINK_TOKEN must be printable ASCII, since it is sent in a header.')
  if (token.length < MIN_EXPOSED_TOKEN && !LOOPBACK.test(host))
    throw new Error(
      `HEATSINK_TOKEN needs at least ${MIN_EXPOSED_TOKEN} characters when other machines can connect.`,
    )
  return token
}

export async function serve(flags: Flags): Promise<void> {
  const database = flags.database ?? secretFromEnv('HEATSINK_DATABASE')
  await interruptible(async (signal) => {
    const stopped = once(signal, 'abort')
    const server = await startServer({
      listen: flags.listen,
      storage: database === undefined ? { data: flags.data } : { database },
      adminToken: adminTokenFor(flags.listen),
      publicUrl: flags.publicUrl,
      retentionMs: flags.retention,
      log: pino(destination(2)),
    })
    if (server.generatedToken) console.log(`Admin token, shown only this once: ${server.generatedToken}`)
    console.log(`Listening on ${server.url}`)
    await stopped
    await server.stop()
    process.exitCode = EXIT.fine
  })
}
