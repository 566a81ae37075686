import { afterAll, beforeEach, onTestFinished } from 'vitest'
import { attachForTest, ready, serverForFile } from '../support/attached.ts'
import { clients } from '../support/clients.ts'
import { startCluster } from '../support/servers.ts'

/**
 * Each version of ioredis, standalone and on Cluster, with and without autopipelining. The servers last for the
 * file and are emptied before each test. Tests give their keys one `{tag}`, so that batches work on Cluster.
 */
export async function setupsForFile() {
  const [server, cluster] = await Promise.all([serverForFile(), startCluster()])
  beforeEach(() => Promise.all(cluster.nodes.map((node) => node.call('flushall'))).then(() => {}))
  afterAll(() => cluster.stop())
  const seeds = cluster.nodes.map(({ host, port }) => ({ host, port }))

  return clients.flatMap(({ name, Redis, Cluster }) =>
    [false, true].flatMap((clustered) =>
      [false, true].map((enableAutoPipelining) => {
        const create = (given = {}) => {
          const options = { enableAutoPipelining, ...given }
          const redis = clustered ? new Cluster(seeds, options) : new Redis(server.port, server.host, options)
          onTestFinished(() => redis.disconnect())
          return redis
        }
        const serverOf = async (key) => (clustered ? cluster.primaryOf(key) : server)
        return {
          name: `${name}${clustered ? ', Cluster' : ''}${enableAutoPipelining ? ', autopipelined' : ''}`,
          clustered,
          autopipelined: enableAutoPipelining,
          Redis,
          create,
          serverOf,
          /** Runs a command on the key's server, past the client. */
          direct: async (command, key, ...args) => (await serverOf(key)).call(command, key, ...args),
          open: async (policy = {}, options = {}) => attachForTest(await ready(create(options)), policy),
        }
      }),
    ),
  )
}

/** The value of a call, or the code of its error. */
export const outcome = (promise) => promise.catch((error) => error.code ?? error.message)

/** Moves the clock on until the promise settles. */
export async function advancing(clock, promise, stepMs = 10) {
  let settled = false
  const done = () => {
    settled = true
  }
  promise.then(done, done)
  while (!settled) {
    clock.advance(stepMs)
    await new Promise((resolve) => setTimeout(resolve, 1))
  }
  return promise
}
