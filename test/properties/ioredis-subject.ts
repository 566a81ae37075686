import { attachIn } from '../../src/sdk/attach.ts'
import type { clients } from '../support/clients.ts'
import { type Call, type Driver, SCRIPT, type Subject, type Target } from './contract/subject.ts'

type Library = (typeof clients)[number]
interface Options {
  enableAutoPipelining: boolean
  keyPrefix: string
}

export function ioredisSubject(library: Library, options: Options): Subject {
  return {
    keyPrefix: options.keyPrefix,
    reorders: options.enableAutoPipelining,
    async connect(target) {
      const [bare, client] = await Promise.all([0, 1].map(() => open(library, options, target)))
      const driver = driverFor(client)
      return {
        bare: driverFor(bare),
        async protect(policy, clock) {
          const sink = attachIn({ clock, random: () => 0.5 }, client, policy).on('warning', () => {})
          return { driver, totals: () => sink.stats(), close: () => sink.close() }
        },
        close() {
          bare.disconnect()
          client.disconnect()
        },
      }
    },
  }
}

async function open({ Redis, Cluster }: Library, options: Options, target: Target) {
  const { nodes, username, password } = target
  const natMap = Object.fromEntries(
    nodes.map(({ announced: { host, port }, relay }) => [`${host}:${port}`, relay]),
  )
  const shared = { ...options, lazyConnect: true }
  const client = target.clustered
    ? new Cluster([nodes[0].relay], { ...shared, natMap, redisOptions: { username, password } })
    : new Redis({ ...shared, ...nodes[0].relay, username, password })
  client.defineCommand('swap', { numberOfKeys: 1, lua: SCRIPT })
  await client.connect()
  if (target.clustered) await Promise.all(client.nodes().map((node) => node.ping()))
  return client
}

function invoke(receiver, { name, args, binary, style }: Call, ...callback) {
  if (name === 'script') return receiver[binary ? 'swapBuffer' : 'swap'](...args, ...callback)
  // With autopipelining, ioredis 5 loses the command name of `callBuffer`.
  if (style === 'generic' && !binary) return receiver.call(name, ...args, ...callback)
  return receiver[binary ? `${name}Buffer` : name](...args, ...callback)
}

function driverFor(client): Driver {
  const batch = (pipeline, calls: Call[]) => {
    for (const call of calls) invoke(pipeline, call)
    return pipeline.exec()
  }
  return {
    send(call) {
      if (call.name === 'multi') return client.multi({ pipeline: false })
      // With autopipelining, the `exec` method runs the hidden pipeline and never resolves.
      if (call.name === 'exec' && client.options.enableAutoPipelining) return client.call('exec')
      if (call.name === 'flushdb' && client.isCluster) {
        return Promise.all(client.nodes('master').map((node) => node.flushdb()))
      }
      if (call.style !== 'callback') return invoke(client, call)
      return new Promise((resolve, reject) => {
        invoke(client, call, (error, value) => (error ? reject(error) : resolve(value)))
      })
    },
    pipeline: (calls) => batch(client.pipeline(), calls),
    transaction: (calls) => batch(client.multi(), calls),
  }
}
