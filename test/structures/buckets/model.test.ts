import { setTimeout as sleep } from 'node:timers/promises'
import { afterAll, describe, expect, test } from 'vitest'
import { toKey } from '../../../src/redis/key.ts'
import { slotOf } from '../../../src/redis/slots.ts'
import { keysOfSplit } from '../../../src/structures/buckets/marker.ts'
import { times } from '../../support/attached.ts'
import { clients } from '../../support/clients.ts'
import { seededRandom } from '../../support/clock.ts'
import { startCluster, startRedis } from '../../support/servers.ts'
import { collect, contentOf, fieldsOf, forever, heatsink, hooked, sinkOf, toolOf } from './stage.ts'

const [cluster, oracle] = await Promise.all([startCluster(), startRedis()])
afterAll(() => Promise.all([cluster.stop(), oracle.stop()]).then(() => {}))

const WORKERS = 6
const bool = (reply) => reply === 1

/** Each step is a call on the handle, the command that the oracle gets, and how its reply is read. */
const KINDS = {
  hash: {
    fill: ['hset', ...Object.entries(fieldsOf(1500)).flat()],
    steps: (it, member, n) => [
      [() => it.set(member, n), ['hset', member, n], bool],
      [() => it.increment(member, n), ['hincrby', member, n]],
      [() => it.delete(member), ['hdel', member]],
      [() => it.get(member), ['hget', member]],
    ],
    content: contentOf,
    dump: (key) => oracle.call('hgetall', key),
  },
  leaderboard: {
    fill: ['zadd', ...Object.entries(fieldsOf(300)).flatMap(([member, score]) => [score, member])],
    steps: (it, member, n) => [
      [() => it.set(member, n), ['zadd', n, member], () => undefined],
      [() => it.increment(member, n), ['zincrby', n, member], Number],
      [() => it.remove(member), ['zrem', member], bool],
    ],
    content: async (it) => (await it.top(1000)).flatMap(({ member, score }) => [member, String(score)]),
    dump: (key) => oracle.call('zrevrange', key, 0, -1, 'withscores'),
  },
  set: {
    fill: ['sadd', ...Object.keys(fieldsOf(1500))],
    steps: (it, member) => [
      [() => it.add(member), ['sadd', member]],
      [() => it.delete(member), ['srem', member]],
      [() => it.has(member), ['sismember', member], bool],
    ],
    content: async (it) => [...new Set(await collect(it))].sort(),
    dump: async (key) => (await oracle.call<string[]>('smembers', key)).sort(),
  },
}

describe.each(clients)('$name on a cluster', (library) => {
  test.each([
    ['hash', `big:{user}:${library.major}`, ''],
    ['set', `odd{}{name}${library.major}`, ''],
    [library.major === 5 ? 'hash' : 'leaderboard', `k${library.major}`, '{app}:'],
  ])('a %s named %s equals the plain type through splits and faults', async (kind, name, keyPrefix) => {
    const { fill, steps, content, dump } = KINDS[kind]
    const key = keyPrefix + name
    const random = seededRandom(slotOf(key))
    const below = (n) => Math.floor(random() * n)
    const tool = await toolOf(cluster)
    const handles = await times(2, async () => (await sinkOf(cluster, { keyPrefix }, library))[kind](name))
    await Promise.all([
      (await cluster.primaryOf(key)).call(fill[0], key, ...fill.slice(1)),
      oracle.call(fill[0], key, ...fill.slice(1)),
    ])

    let running = true
    // Each worker has members of its own, so the oracle gets each member's calls in the same order.
    async function work(worker) {
      while (running) {
        const handle = handles[below(2)]
        const calls = Array.from({ length: 1 + below(6) }, () => {
          const choices = steps(handle, `f${worker + WORKERS * below(12)}`, below(100))
          return choices[below(choices.length)]
        })
        const answers = await Promise.all(calls.map(([call]) => call()))
        const expected = await Promise.all(
          calls.map(([, [command, ...args], read = (reply) => reply]) =>
            oracle.call(command, key, ...args).then(read),
          ),
        )
        expect(answers).toEqual(expected)
      }
    }

    async function reshard() {
      const data = (await keysOfSplit(tool.sender, key))?.data ?? [key]
      const slot = slotOf(toKey(data[below(data.length)]))
      const [owner] = await cluster.serversOf(slot)
      const move = await cluster.beginMove(slot, cluster.nodes.filter((node) => node !== owner)[below(2)])
      const some = await owner.call<string[]>('cluster', 'getkeysinslot', slot, 1)
      await move.moveKeys(some)
      await sleep(20)
      await move.finish()
    }

    async function disturb() {
      for (let turn = 0; running; turn++) {
        const node = cluster.nodes[below(3)]
        if (turn % 4 === 1) await reshard()
        else if (turn % 4 === 3) await node.call('script', 'flush')
        else await node.call('client', 'kill', 'type', 'normal')
        await sleep(40)
      }
    }

    async function move() {
      for (const buckets of [4, 7, null, 3]) {
        let left = 5 + below(50)
        await new Promise((resolve, reject) => {
          const dying = hooked(tool.sender, () => left-- <= 0 && Promise.all([resolve(0), forever()]))
          tool.split(key, buckets, {}, dying).then(resolve, reject)
        })
        await Promise.all([tool.split(key, buckets), tool.split(key, buckets)])
        expect((await keysOfSplit(tool.sender, key))?.layout.current.buckets ?? null).toBe(buckets)
      }
    }

    const stop = () => {
      running = false
    }
    const tasks = [move(), disturb(), ...Array.from({ length: WORKERS }, (_, worker) => work(worker))]
    const outcomes = await Promise.allSettled(tasks.map((task) => task.finally(stop)))
    for (const outcome of outcomes) if (outcome.status === 'rejected') throw outcome.reason
    expect(await content(handles[1])).toEqual(await dump(key))
  })
})

test('buckets spread over the primaries', async () => {
  const hash = (await sinkOf(cluster)).hash('spread', { buckets: 12 })
  await hash.setMany(fieldsOf(200))
  const { data } = await keysOfSplit((await toolOf(cluster)).sender, 'spread')
  const owners = await Promise.all(data.map((name) => cluster.primaryOf(name)))
  for (const node of cluster.nodes)
    expect(owners.filter((it) => it === node).length).toBeGreaterThanOrEqual(3)
})

test('the command splits and reverses a key of any bytes from any node', async () => {
  const key = Buffer.from('odd{}{\xff}', 'latin1')
  const owner = await cluster.primaryOf(key)
  const { url } = cluster.nodes.find((node) => node !== owner)
  const run = async (...args) =>
    (await heatsink('split', url, '"odd{}{\\xff}"', '--yes', ...args).result).stdout
  await owner.call('sadd', key, 'a', 'b', 'c')
  expect(await run('--buckets', '6')).toMatch(/is in 6 buckets, with 3 members verified/)
  expect(await (await sinkOf(cluster)).set(key).add('a', 'd')).toBe(1)
  expect(await run('--reverse')).toMatch(/is in one plain key, with 4 members verified/)
  expect(await owner.call('scard', key)).toBe(4)
})
