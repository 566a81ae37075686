import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, beforeEach, onTestFinished } from 'vitest'
import { slotOf } from '../../../src/redis/slots.ts'
import { attachForTest, ready } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { startCluster } from '../../support/servers.ts'
import { until } from '../../support/until.ts'
import { startWire } from '../../support/wire.ts'

const QUICK_RETRIES = { retryDelayOnFailover: 5, retryDelayOnTryAgain: 20, maxRedirections: 500 }

/** One cluster for a whole file, emptied before each test. */
export async function clusterForFile() {
  const cluster = await startCluster()
  const everyNode = (...command: [string, ...any[]]) =>
    Promise.all(cluster.nodes.map((node) => node.call<any>(...command)))
  beforeEach(() => everyNode('flushall').then(() => {}))
  afterAll(() => cluster.stop())
  const keys = async (pattern = '*'): Promise<string[]> => (await everyNode('keys', pattern)).flat().sort()

  return {
    cluster,
    keys,
    everyNode,
    /** Stands for one process of the application. Successive numbers alternate between the client versions. */
    async open(number = 0, options = {}) {
      const { Cluster } = clients[number % clients.length]
      const redis = new Cluster(cluster.seeds, { ...QUICK_RETRIES, ...options })
      redis.on('error', () => {})
      return attachForTest(await ready(redis))
    },
    /** Repeats `step` in each of `workers` loops while connections are killed, scripts flushed and slots moved. */
    async underFaults(random: () => number, workers: number, step: (worker: number) => Promise<unknown>) {
      let running = true
      let steps = 0
      const pick = (list) => list[Math.floor(random() * list.length)]
      const progress = (from = steps) => until(() => !running || steps >= from + workers, { intervalMs: 1 })
      const faults = async () => {
        for (let round = 0; round < 3 && running; round++) {
          await progress()
          await everyNode('client', 'kill', 'type', 'normal', 'skipme', 'yes')
          await progress()
          await everyNode('script', 'flush')
          await progress()
          const key = pick(await keys('*{*'))
          const owner = await cluster.primaryOf(key)
          const move = await cluster.beginMove(
            slotOf(key),
            pick(cluster.nodes.filter((node) => node !== owner)),
          )
          await move.moveKeys([key])
          await sleep(20)
          await move.finish()
        }
        await progress()
      }
      const work = async (worker: number) => {
        for (; running; steps++) await step(worker)
      }
      const stop = () => {
        running = false
      }
      const loops = [faults(), ...Array.from({ length: workers }, (_, worker) => work(worker))]
      for (const outcome of await Promise.allSettled(loops.map((loop) => loop.finally(stop))))
        if (outcome.status === 'rejected') throw outcome.reason
    },
  }
}

/** A client of a standalone server whose replies can be lost. */
export async function openOverWire(server, options = {}) {
  const wire = await startWire(server.port)
  onTestFinished(() => wire.stop())
  const redis = new clients[0].Redis({ host: wire.host, port: wire.port, retryStrategy: () => 1, ...options })
  redis.on('error', () => {})
  return {
    ...attachForTest(await ready(redis)),
    wire,
    /** Redis runs the first command of `call`, the connection dies before the reply, and the client resends. */
    async losingReply<T>(call: () => Promise<T>): Promise<T> {
      const [connection] = wire.connections
      connection.replies.hold()
      const result = call()
      await until(() => connection.replies.heldBytes > 0, { intervalMs: 1 })
      connection.cut()
      return result
    },
  }
}

/** From now on the client sends `commands` more commands, and then none, as if its process had died. */
export function dieAfter(redis, commands: number) {
  const send = redis.sendCommand
  const state = { died: false }
  let left = commands
  redis.sendCommand = function (command, ...rest) {
    if (!/^eval/i.test(command.name) || left-- > 0) return send.call(this, command, ...rest)
    state.died = true
    command.reject(new Error('The process died'))
    return command.promise
  }
  return state
}

export const scriptsIn = (calls: Record<string, number>) => (calls.eval ?? 0) + (calls.evalsha ?? 0)

export async function collect<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = []
  for await (const item of items) all.push(item)
  return all
}

/** A plain sorted set, as a leaderboard would list it. */
export async function standingsOf(redis, key: string) {
  const flat = (await redis.zrevrange(key, 0, -1, 'WITHSCORES')).flat()
  return Array.from({ length: flat.length / 2 }, (_, rank) => ({
    member: flat[2 * rank],
    score: Number(flat[2 * rank + 1]),
    rank,
  }))
}
