import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { Policy } from '../../src/policy/policy.ts'
import { ProxyServer } from '../../src/proxy/proxy.ts'
import { connect, serverForFile, times } from '../support/attached.ts'

const server = await serverForFile()

/** Clients spread over two proxies. */
async function clientsUnder(rule, count) {
  const policy = new Policy({ rules: [{ match: 'page:*', pin: true, ...rule }] })
  const proxies = await times(2, () =>
    ProxyServer.start({ url: server.url, listen: { host: '127.0.0.1', port: 0 }, policy, log() {} }),
  )
  for (const proxy of proxies) onTestFinished(() => proxy.close())
  return times(count, (n) => connect(Redis, proxies[n % 2].address, { protocol: n % 3 ? 2 : 3 }))
}

test.each([{}, { maxStale: '1s' }])(
  'one GET misses and rebuilds, and the others get its value: %j',
  async (rule) => {
    const clients = await clientsUnder({ rebuild: '10s', ...rule }, 12)
    for (const round of [1, 2]) {
      let rebuilds = 0
      const values = await times(12, async (n) => {
        const cached = await clients[n].get('page:1')
        if (cached !== null) return cached
        rebuilds++
        await clients[n].set('page:1', `round ${round}`)
        return `round ${round}`
      })
      expect([rebuilds, new Set(values)]).toEqual([1, new Set([`round ${round}`])])
      await expect.poll(() => server.call('keys', 'heatsink:*')).toEqual([])
      await times(12, (n) => clients[n].del('page:1'))
    }
  },
)

test('if nobody rebuilds, everyone gets nil after the wait', async () => {
  const clients = await clientsUnder({ rebuild: '50ms' }, 4)
  expect(await times(4, (n) => clients[n].get('page:1'))).toEqual([null, null, null, null])
})

test('a GET that misses never sees the SET pipelined behind it', async () => {
  const [first, second] = await clientsUnder({ rebuild: '10s' }, 2)
  expect(await first.get('page:1')).toBeNull()
  const replies = await second.pipeline().get('page:1').set('page:1', 'later').exec()
  expect(replies.map(([, reply]) => reply)).toEqual([null, 'OK'])
})

test('a wait over 10s is refused', () => {
  expect(() => new Policy({ rules: [{ match: '*', rebuild: '1m' }] })).toThrow(/rebuild must be at most 10s/)
})
