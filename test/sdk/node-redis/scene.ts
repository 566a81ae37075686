import { afterAll, beforeEach } from 'vitest'
import { attachForTest } from '../../support/attached.ts'
import { nodeRedises, opened } from '../../support/node-redis.ts'
import { startCluster, startRedis, startWatching } from '../../support/servers.ts'

export const KINDS = ['client', 'pool', 'cluster', 'sentinel'] as const

/** A reply, or the code of a HeatsinkError, or the message of any other error. */
export const outcome = (reply: Promise<unknown>) => reply.catch((error) => error.code ?? error.message)

/** Each kind of client of each library, on servers that last for the file and are emptied before each test. */
export async function scenesForFile() {
  const [server, cluster] = await Promise.all([startRedis(), startCluster({ primaries: 2 })])
  const sentinel = await startWatching(server, 'shop')
  beforeEach(async () => {
    await Promise.all([server, ...cluster.nodes].map((node) => node.call('flushall')))
  })
  afterAll(() => Promise.all([sentinel.stop(), cluster.stop(), server.stop()]))
  const socketOf = ({ host, port }) => ({ host, port })

  return nodeRedises.flatMap((library) =>
    KINDS.map((kind) => {
      const serverOf = async (key: string) => (kind === 'cluster' ? cluster.primaryOf(key) : server)
      function create(given = {}, poolOptions = {}) {
        const options = { RESP: library.RESP, ...given }
        if (kind === 'cluster')
          return library.createCluster({ ...options, rootNodes: cluster.seeds.map((socket) => ({ socket })) })
        if (kind === 'sentinel')
          return library.createSentinel({ ...options, name: 'shop', sentinelRootNodes: [socketOf(sentinel)] })
        const located = { ...options, socket: socketOf(server) }
        return kind === 'pool'
          ? library.createClientPool(located, poolOptions)
          : library.createClient(located)
      }
      return {
        ...library,
        name: `${library.name}, ${kind}`,
        kind,
        create,
        serverOf,
        where: kind === 'cluster' ? cluster : server,
        open: async (policy = {}, options = {}, poolOptions = {}) =>
          attachForTest(await opened(create(options, poolOptions)), policy),
        /** A command from another client. */
        direct: async (name: string, key: string, ...args) => (await serverOf(key)).call(name, key, ...args),
        /** `sendCommand`, whose arguments differ by the kind of client. */
        send(redis, ...line) {
          if (kind === 'cluster') return redis.sendCommand(line[1], false, line)
          return kind === 'sentinel' ? redis.sendCommand(false, line) : redis.sendCommand(line)
        },
        /** Runs a task on a connection that the application takes for itself. */
        async borrow(redis, key: string, task) {
          if (kind === 'pool') return redis.execute(task)
          if (kind === 'sentinel') return redis.use(task)
          if (kind === 'client') return task(redis)
          const { port } = await serverOf(key)
          return task(await redis.nodeClient(redis.masters.find((node) => node.port === port)))
        },
      }
    }),
  )
}
