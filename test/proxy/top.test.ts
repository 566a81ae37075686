import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { top } from '../../src/inspect/top/top.ts'
import { Policy } from '../../src/policy/policy.ts'
import { ProxyServer } from '../../src/proxy/proxy.ts'
import { connect, serverForFile, times } from '../support/attached.ts'
import { seededRandom } from '../support/clock.ts'

const server = await serverForFile()

test('top shows the hot keys of a proxy, with the clients that cause them', async () => {
  const policy = new Policy({ rules: [{ match: 'product:*', pin: true }], hot: { coolAfter: '1m' } })
  const listen = { host: '127.0.0.1', port: 0 }
  const proxy = await ProxyServer.start({ url: server.url, listen, policy, log() {}, random: seededRandom() })
  onTestFinished(() => proxy.close())
  const redis = await connect(Redis, proxy.address, { connectionName: 'checkout' })
  await times(2000, () => redis.get('product:1'))
  const report = await top(`redis://127.0.0.1:${proxy.address.port}`, { duration: '100ms' })
  expect(report.source).toBe('proxy')
  expect(report.hotKeys[0]).toMatchObject({
    key: 'product:1',
    writesPerSec: 0,
    clients: [{ client: '127.0.0.1 checkout', share: 1 }],
  })
  expect(report.templates[0].template).toBe('product:{id}')
})
