import { join } from 'node:path'
import { inspect } from 'node:util'
import { expect, onTestFinished, test } from 'vitest'
import { connect } from '../../src/inspect/connect/connect.ts'
import { parseRedisUrl, printUrl } from '../../src/inspect/connect/url.ts'
import { scan } from '../../src/inspect/index.ts'
import { loopbackCertificate } from '../support/certificate.ts'
import { tempFolder } from '../support/folders.ts'
import { startSentinel } from '../support/servers.ts'
import { isValkey } from '../support/version.ts'
import { ownRedis } from './support.ts'

const failureOf = (work: Promise<unknown>): Promise<any> =>
  work.then(
    () => expect.unreachable(),
    (error) => error,
  )

test.each([
  ['redis://cache', 'redis://cache:6379', undefined, undefined],
  [' REDISS://app:p%40ss@[::1]:7000/3\r\n', 'rediss://[::1]:7000/3', 'app', 'p@ss'],
  ['redis://:a/b#c@d@cache:1/', 'redis://cache:1', undefined, 'a/b#c@d'],
  ['redis://word@cache:1', 'redis://cache:1', undefined, 'word'],
  ['redis+sentinel://:pw@a:1,b/shop/0', 'redis+sentinel://a:1,b:26379/shop/0', undefined, 'pw'],
])('reads %j', (text, printed, username, password) => {
  const url = parseRedisUrl(text)
  expect([printUrl(url), url.username, url.password]).toEqual([printed, username, password])
})

test.each([
  '',
  'redis://',
  'redis://:hunter2@',
  'redis://app:hunter2',
  'http://:hunter2@cache',
  'redis://:hunter2%@cache',
  'redis://cache:99999',
  'redis://cache/hunter2',
  'redis://cache?password=hunter2',
  'redis+sentinel://:hunter2@cache:1',
])('refuses %j without quoting it', (text) => {
  expect(() => parseRedisUrl(text)).toThrow(/^The Redis URL (?!.*hunter2)/)
})

test('logs in from the URL or the environment, and never shows the password', async () => {
  const server = await ownRedis({ args: ['--requirepass', 'hunter2'] })
  await server.call('set', 'a', 1)
  expect((await scan(server.url, { env: { HEATSINK_REDIS_PASSWORD: 'hunter2' } })).keys).toBe(1)
  const report = await scan(server.url.replace('//', '//:hunter2@'))
  expect(report.keys).toBe(1)
  expect(JSON.stringify(report)).not.toContain('hunter2')

  const wrong = await failureOf(connect(server.url, { password: 'hunter3' }))
  expect(wrong.code).toBe('DENIED')
  expect(inspect(wrong, { depth: 9 })).not.toContain('hunter3')
  expect((await failureOf(connect(server.url, { env: {} }))).message).toMatch(/needs a password/)
})

test('refuses a db that the server lacks, and a server that has gone', async () => {
  const server = await ownRedis()
  expect((await failureOf(connect(`${server.url}/99`))).message).toMatch(/DB index is out of range/)
  await server.kill()
  expect((await failureOf(connect(server.url))).code).toBe('CONNECT_FAILED')
})

test('verifies TLS, and presents a client certificate', async () => {
  const server = await ownRedis({ tls: true, args: ['--tls-auth-clients', 'yes'] })
  const { cert, key } = await loopbackCertificate()
  const folder = tempFolder({ cert: `\ufeff${cert}`, key })
  const tlsCa = join(folder, 'cert')
  expect((await failureOf(connect(server.url))).message).toMatch(/--tls-ca/)
  expect((await failureOf(connect(server.url, { tlsCa }))).code).toBe('CONNECT_FAILED')
  const report = await scan(server.url, { tlsCa, tlsCert: tlsCa, tlsKey: join(folder, 'key') })
  expect(report).toMatchObject({ keys: 0, complete: true })
})

test('finds the primary through Sentinel, and scans its replica', async () => {
  const group = await startSentinel()
  onTestFinished(() => group.stop())
  const url = `redis+sentinel://127.0.0.1:${group.sentinel.port}/shop`
  const deployment = await connect(`${url}/2`)
  onTestFinished(() => deployment.close())
  expect(deployment).toMatchObject({ kind: 'sentinel', flavour: isValkey ? 'valkey' : 'redis', db: 2 })
  await (await deployment.client()).set('a', 'b')

  const replica = `127.0.0.1:${group.replica.port}`
  await expect.poll(async () => (await scan(url)).nodes[0].replica).toBe(replica)
  expect((await scan(url)).biggest).toMatchObject([{ db: 2, key: 'a', elements: 1 }])
  expect((await scan(url, { primary: true })).nodes[0].replica).toBeUndefined()
  expect((await failureOf(connect(`${url}s`))).message).toMatch(/no primary named "shops"/)
  expect((await failureOf(connect(group.sentinel.url))).message).toMatch(/is a Sentinel/)
})
