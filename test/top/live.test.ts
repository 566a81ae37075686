import { afterEach, beforeEach, expect, test } from 'vitest'
import { top } from '../../src/inspect/index.ts'
import { tempFolder } from '../support/folders.ts'
import { launch } from '../support/processes.ts'
import { startRedis, startSentinel } from '../support/servers.ts'
import { fill, Stage } from '../support/stage.ts'

let stage: Stage
beforeEach(() => {
  stage = new Stage()
})
afterEach(() => stage.close())

test('samples MONITOR on each node of a cluster, and leaves no monitor behind', async () => {
  const { cluster, redis, url } = await stage.cluster()
  const odd = Buffer.from('odd:\xff"\\\n', 'latin1')
  stage.drive(() => Promise.all([redis.get(odd), redis.get(odd), redis.incr('count:1')]), {
    batch: 5,
    restMs: 2,
  })
  const updates = []
  const report = await top(url, { duration: '1500ms', onUpdate: (update) => updates.push(update) })
  expect(report).toMatchObject({
    source: 'monitor',
    complete: true,
    cost: expect.stringContaining('MONITOR'),
  })
  expect(report.hotKeys).toMatchObject([
    { key: '"odd:\\xff\\x22\\x5c\\x0a"', writesPerSec: 0, commands: ['GET'] },
    { key: 'count:1', readsPerSec: 0, node: `127.0.0.1:${(await cluster.primaryOf('count:1')).port}` },
  ])
  expect(updates.length).toBeGreaterThan(0)
  for (const node of cluster.nodes)
    await expect.poll(() => node.call('client', 'list')).not.toContain('flags=O')
})

test('behind Sentinel, counts reads on a replica, and writes only on the primary', async () => {
  const group = await startSentinel()
  stage.onClose(() => group.stop())
  const { sentinel, primary, replica, name } = group
  await expect.poll(() => sentinel.call<unknown[]>('sentinel', 'replicas', name)).toHaveLength(1)
  await expect
    .poll(async () => String(await sentinel.call('sentinel', 'replicas', name)))
    .not.toContain('disconnected')
  stage.drive(() => Promise.all([primary.call('incr', 'count:1'), replica.call('get', 'item:1')]), {
    restMs: 2,
  })
  const { hotKeys } = await top(`redis+sentinel://${sentinel.host}:${sentinel.port}/${name}`, {
    duration: '1s',
  })
  expect(hotKeys.map(({ key, node }) => `${key} ${node}`).sort()).toEqual([
    `count:1 ${primary.host}:${primary.port}`,
    `item:1 ${replica.host}:${replica.port}`,
  ])
})

test('falls back on LFU counters, and says so when there are none either', async () => {
  const { server, redis, url } = await stage.server('--maxmemory-policy', 'allkeys-lfu')
  await server.call('acl', 'setuser', 'watcher', 'on', '>secret', '~*', '+@all', '-monitor')
  await fill(redis, 3000, (index) => (index < 50 ? ['set', `item:${index}`, 'x'] : ['get', 'item:7']))
  const options = { duration: '200ms', username: 'watcher', password: 'secret' }
  const report = await top(url, options)
  expect(report.source).toBe('lfu')
  expect(report.hotKeys[0]).toMatchObject({ key: 'item:7', perSec: null, frequency: expect.any(Number) })
  expect(report.notes.join()).toMatch(/MONITOR was not used: NOPERM/)

  await server.call('config', 'set', 'maxmemory-policy', 'noeviction')
  await expect(top(url, options)).rejects.toMatchObject({ code: 'DENIED', message: /NOPERM.*LFU maxmemory/ })
})

test('samples over TLS, and an abort ends the watch with what was seen', async () => {
  const server = await startRedis({ tls: true })
  stage.onClose(() => server.stop())
  stage.drive(() => server.call('get', 'item:1'))
  const tlsCa = `${tempFolder({ ca: server.tls.ca })}/ca`
  const control = new AbortController()
  const onUpdate = ({ hotKeys }) => hotKeys.length && control.abort()
  const report = await top(server.url, { tlsCa, duration: '1h', signal: control.signal, onUpdate })
  expect(report.hotKeys[0].key).toBe('item:1')
})

test('the command prints tables in which a key name stays text', async () => {
  const { redis, url } = await stage.server()
  stage.drive(() => redis.get('item:\x1b[2J'), { restMs: 2 })
  const args = ['--import', 'tsx', 'src/cli/main.ts', 'top', url, '--duration', '1s']
  const { code, stdout } = await launch(process.execPath, args).result
  expect(code).toBe(0)
  expect(stdout).toMatch(/source: monitor.*Reads\/s +Writes\/s.*item:\\x1b\[2J.*Template/s)
})
