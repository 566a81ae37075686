import { Cluster, Redis } from 'ioredis'
import { onTestFinished } from 'vitest'
import { attach } from '../../../src/sdk/attach.ts'
import { clientSender } from '../../../src/structures/split/client-sender.ts'
import { split } from '../../../src/structures/split/splitter.ts'
import { ready } from '../../support/attached.ts'
import { launch } from '../../support/processes.ts'

const stock = { Redis, Cluster }

/** A client of a server or a cluster that reconnects quickly, and lasts for one test. */
export async function clientOf(where, options = {}, library: any = stock) {
  const redis = where.seeds
    ? new library.Cluster(where.seeds, {
        retryDelayOnFailover: 10,
        retryDelayOnTryAgain: 10,
        maxRedirections: 64,
        ...options,
      })
    : new library.Redis({ host: where.host, port: where.port, retryStrategy: () => 5, ...options })
  onTestFinished(() => redis.disconnect())
  return ready(redis.on('error', () => {}))
}

export async function sinkOf(where, options = {}, library: any = stock) {
  const sink = attach(await clientOf(where, options, library))
  onTestFinished(() => sink.close())
  return sink
}

/** A bare client, and the splitter on it. */
export async function toolOf(where) {
  const redis = await clientOf(where)
  const sender = clientSender(redis)
  return {
    redis,
    sender,
    split: (key, buckets, options = {}, via = sender) =>
      split(via, key, { buckets, rate: Infinity, ...options }),
    /** The names on every node, without those that only wait to expire. */
    async liveKeys(): Promise<string[]> {
      const nodes = where.seeds ? redis.nodes('master') : [redis]
      const names = (await Promise.all(nodes.map((node) => node.keys('*')))).flat()
      const live = []
      for (const name of names) {
        if (name.includes(':receipts:') || (name.endsWith(':state') && (await redis.hget(name, 'retired'))))
          continue
        live.push(name)
      }
      return live.sort()
    },
  }
}

/** Runs `hook` before each script. If it never settles, the splitter is as good as killed. */
export const hooked = (sender, hook) => ({
  call: sender.call,
  async eval(script, ...rest) {
    await hook(script, ...rest)
    return sender.eval(script, ...rest)
  },
})

export const forever = () => new Promise<never>(() => {})

export const fieldsOf = (count: number) =>
  Object.fromEntries(Array.from({ length: count }, (_, n) => [`f${n}`, String(n)]))

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all = []
  for await (const item of items) all.push(item)
  return all
}

export const contentOf = async (hash) => Object.fromEntries(await collect<any>(hash.entries()))

export const heatsink = (...args: string[]) =>
  launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args])
