import { describe, test } from 'vitest'
import { cutOff, healthy } from '../../chaos/world/nodes.ts'
import { attach } from '../../src/index.ts'
import { clients, valkeyClient } from '../support/clients.ts'
import { startCluster } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { startWire } from '../support/wire.ts'

const KEY = 'price'

describe.each([...clients, valkeyClient])('$name', ({ Cluster }) => {
  test.concurrent.for([
    ['a read', (redis) => redis.get(KEY)],
    ['a pipeline', async (redis) => (await redis.pipeline().get(KEY).get(KEY).exec())[1][1]],
    ['a transaction', async (redis) => (await redis.multi().get(KEY).get(KEY).exec())[1][1]],
  ])(
    '%s that waits for a primary is not answered by it as a replica',
    async ([, read], { expect, onTestFinished }) => {
      const cluster = await startCluster({ replicas: 1 })
      onTestFinished(() => cluster.stop())
      const old = await cluster.primaryOf(KEY)
      await old.call('set', KEY, 'old')
      await healthy(cluster)
      const wire = await startWire(old.port)
      const natMap = { [`${old.host}:${old.port}`]: { host: wire.host, port: wire.port } }
      const { host, port } = cluster.nodes.find((node) => node !== old)
      wire.holdReplies()
      const redis = new Cluster([{ host, port }], {
        natMap,
        slotsRefreshTimeout: 200,
        enableReadyCheck: false,
      })
      const sink = attach(redis)
      onTestFinished(async () => {
        await sink.close()
        redis.disconnect()
        await wire.stop()
      })
      const connection = (role) => redis.nodes(role).find(({ options }) => options.port === wire.port)
      await until(() => redis.status === 'ready')
      const answer = read(redis)
      await until(() => connection('master').status === 'connect')

      const successor = await cluster.failover(old)
      await healthy(cluster)
      await cutOff(old)
      await successor.call('set', KEY, 'new')
      await until(() => {
        redis.refreshSlotsCache()
        return connection('slave')
      })
      wire.releaseReplies()

      expect(await answer).toBe('new')
      expect(await connection('slave').get(KEY)).toBe('old')
    },
  )
})
