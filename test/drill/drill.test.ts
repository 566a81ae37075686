import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { expect, onTestFinished, test } from 'vitest'
import { ownRedis } from '../scan/support.ts'
import { agentOf, applied, cliFor, SOON } from '../server/policy/scene.ts'
import { serve } from '../server/support.ts'
import { startCluster } from '../support/servers.ts'

/** A server whose alerts fire after one second. */
async function impatientServer() {
  const server = await serve()
  await server.ok('PUT', '/api/alert-settings', {
    ...(await server.get('/api/alert-settings')),
    sustain: '1s',
  })
  return server
}

const outcomes = (stdout: string) =>
  Object.fromEntries(JSON.parse(stdout).checks.map(({ name, outcome }) => [name, outcome]))

test('on a cluster everything fires, the alert is marked as a drill, and nothing is left', async () => {
  const [server, cluster] = [await impatientServer(), await startCluster()]
  onTestFinished(() => cluster.stop())
  const received: string[] = []
  const hook = createServer(async (request, response) =>
    response.end(void received.push(await text(request))),
  )
  await once(hook.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void hook.close().closeAllConnections())
  await server.ok('POST', '/api/channels', {
    name: 'pager',
    kind: 'slack',
    url: `http://127.0.0.1:${(hook.address() as any).port}`,
  })

  const { code, stdout, stderr } = await cliFor(server)([
    'drill',
    cluster.nodes[0].url,
    '--yes',
    '--json',
    '--budget',
    '40s',
  ]).result
  expect({ code, stderr }, stdout).toEqual({ code: 0, stderr: '' })
  expect(Object.values(outcomes(stdout))).toEqual(Array(7).fill('fired'))
  const { reads, elapsedMs } = JSON.parse(stdout)
  expect(reads).toBeLessThanOrEqual(elapsedMs + 1)
  expect(received[0]).toMatch(/DRILL/)
  expect(await server.get('/api/alerts')).toMatchObject([{ drill: true }])
  expect(server.parts.governance.overlays.active()).toEqual([])
  const keys = async () =>
    (await Promise.all(cluster.nodes.map((node) => node.call<string[]>('keys', '*')))).flat()
  await expect.poll(keys, SOON).toEqual([])
}, 90_000)

test("real traffic on a campaign's keys is never limited or degraded, and the keys are not written", async () => {
  const [server, redisServer] = [await impatientServer(), await ownRedis()]
  const { redis, sink } = await agentOf(server, redisServer, 'shop', {
    rules: [{ match: 'stock', exact: true }],
  })
  await redis.hset('stock', 'shoes', 5)
  const register = (startsAt: number) =>
    server.ok('POST', '/api/campaigns', {
      name: 'Sale',
      keys: ['stock'],
      peakPerSec: 200,
      startsAt,
      endsAt: startsAt + 60_000,
      maxStale: '1s',
    })
  // In its warm-up, so that its fleet limit, far below the storm, is in force.
  const { id } = await register(Date.now() + 500_000)
  await applied(server)
  const drill = () =>
    cliFor(server)(['drill', redisServer.url, '--campaign', id, '--yes', '--json', '--budget', '40s']).result

  const answers = new Set()
  const traffic = setInterval(
    () =>
      redis
        .hget('stock', 'shoes')
        .catch(String)
        .then((answer) => answers.add(answer)),
    20,
  )
  const { code, stdout } = await drill().finally(() => clearInterval(traffic))
  expect(outcomes(stdout)).toEqual({
    detection: 'fired',
    caching: 'skipped',
    copies: 'skipped',
    limits: 'fired',
    degrading: 'fired',
    alert: 'fired',
    delivery: 'failed',
  })
  expect([code, [...answers]]).toEqual([2, ['5']])
  expect(sink.stats()).toMatchObject({ refused: 0, degradedReads: 0 })
  expect(await redis.hgetall('stock')).toEqual({ shoes: '5' })

  await register(Date.now())
  expect(await drill()).toMatchObject({ code: 1, stderr: expect.stringContaining('is live') })
}, 90_000)

test('without --yes nothing is sent, and Ctrl-C cleans up', async () => {
  const [server, redisServer] = [await serve(), await ownRedis()]
  expect((await cliFor(server)(['drill', redisServer.url]).result).stdout).toContain('Add --yes')
  expect(Object.keys(await redisServer.commandCalls())).not.toContain('strlen')
  expect(server.parts.deployments.list()).toEqual([])

  const { child, output, result } = cliFor(server)(['drill', redisServer.url, '--yes'])
  onTestFinished(() => void child.kill('SIGKILL'))
  await expect.poll(() => output.stdout, { timeout: 40_000 }).toMatch(/caching +fired/)
  expect(await redisServer.call('dbsize')).toBe(1)
  child.kill('SIGINT')
  expect(await result).toMatchObject({ code: 130, stderr: '' })
  expect(await redisServer.call('dbsize')).toBe(0)
  expect(server.parts.governance.overlays.active()).toEqual([])
}, 90_000)
