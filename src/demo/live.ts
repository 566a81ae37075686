import type { Logger } from 'pino'
import { newSecret } from '../server/access/access.ts'
import type { CreatedToken } from '../server/access/schemas.ts'
import { startServer } from '../server/server.ts'
import { App } from './app.ts'
import { DemoError } from './error.ts'
import { addBigKeys, type CallApi, prepareServer } from './scenery.ts'
import { ServerProcess } from './servers/process.ts'
import { type ShopOptions, withShop } from './shop.ts'

export interface LiveOptions extends ShopOptions {
  /** Is given a link that signs in to the console. */
  onReady(link: string): void
  log: Logger
}

function apiOf(url: string, token: string): CallApi {
  return async <T>(method: string, path: string, body?: object) => {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' }
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) })
    const answer = await response.json()
    if (response.ok) return answer as T
    throw new DemoError(`The private server refused ${method} ${path}: ${(answer as Error).message}`)
  }
}

/** Runs until `signal` aborts or a part fails, and then rejects. Its servers, processes and files are gone by then. */
export function runLiveDemo(options: LiveOptions): Promise<void> {
  const { onStep, onReady, log, signal } = options
  return withShop(options, async ({ cluster, neighbour }) => {
    await addBigKeys(neighbour)
    onStep('Starting a private Heatsink server, and its agents')
    // Never started. It is here for its folder, which is removed even if this process is killed.
    const folder = new ServerProcess()
    const cleanUps = [() => folder.dispose()]
    try {
      const adminToken = newSecret()
      const server = await startServer({
        listen: { host: '127.0.0.1', port: 0 },
        storage: { data: folder.dir },
        adminToken,
        log,
      })
      cleanUps.unshift(server.stop)
      const call = apiOf(server.url, adminToken)
      await prepareServer(call, cluster.nodes[0]?.url as string)
      const { token } = await call<CreatedToken>('POST', '/api/tokens', { name: 'shop', role: 'agent' })

      signal.throwIfAborted()
      const app = new App({ seeds: cluster.seeds, serverUrl: server.url }, signal, token)
      cleanUps.unshift(() => app.stop())
      await app.next()
      onReady(`${server.url}/#token=${adminToken}`)
      // The application says nothing more unless it fails.
      await app.next()
    } finally {
      for (const cleanUp of cleanUps) await cleanUp()
    }
  })
}
