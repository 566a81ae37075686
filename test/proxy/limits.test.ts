import { expect, it } from 'vitest'
import { MAX_LANES } from '../../src/proxy/limits.ts'
import { bulk } from '../../src/redis/resp/wire.ts'
import { serverForFile } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { dial, OK, proxyFor } from './support.ts'

const server = await serverForFile({
  args: ['--databases', '100', '--rename-command', 'incrby', 'module.incrby'],
})

it.each(['*1\r\n$x\r\n', '*1\r\n*1\r\n', '*2000000\r\n', '*1\r\n$999999999\r\n', 'a'.repeat(70_000)])(
  'closes only the connection that sent bad frame %#',
  async (frame) => {
    const front = await proxyFor(server.url)
    const [bad, good] = [await front.client(), await front.client()]
    bad.write(`SET k 1\r\n${frame}`)
    expect(await bad.take(3)).toEqual([OK, expect.stringMatching(/^-ERR Protocol error/)])
    expect(await good.value('GET k')).toBe('1')
  },
)

it('runs nothing from the body of an HTTP request', async () => {
  const client = await (await proxyFor(server.url)).client()
  client.write('POST / HTTP/1.1\r\nHost: shop\r\n\r\nSET k 1\r\n')
  await client.closed
  expect(await server.call('exists', 'k')).toBe(0)
})

it('refuses a connection over the limit, until one has left', async () => {
  const front = await proxyFor(server.url, {}, { maxConnections: 1 })
  const first = await front.client()
  expect(await (await dial(front.address)).take(2)).toEqual(['-ERR max number of clients reached\r\n'])
  await first.ask('QUIT')
  for (let n = 0; n < 5; n++) {
    await until(() => front.proxy.clients.size === 0)
    expect(await (await dial(front.address)).all('PING', 'QUIT')).toEqual(['+PONG\r\n', OK])
  }
})

it('shares one connection to Redis among its clients', async () => {
  const front = await proxyFor(server.url)
  const clients = await Promise.all(Array.from({ length: 20 }, () => front.client()))
  await Promise.all(clients.map((client) => client.ask('INCR n')))
  expect((await server.call<string>('client', 'list')).match(/cmd=incr/g)).toHaveLength(1)
})

it('refuses a lane over the limit, until one is unused', async () => {
  const front = await proxyFor(server.url)
  const [last] = await Promise.all(Array.from({ length: MAX_LANES }, (_, db) => front.client(`SELECT ${db}`)))
  await front.client()
  expect(await last.ask('SELECT 99')).toMatch(/^-ERR The proxy serves at most/)
  for (const client of front.proxy.clients) client.destroy()
  expect(await (await front.client()).ask('SELECT 99')).toBe(OK)
})

it('stops asking for a client that does not read, serves the others, and goes on when it reads', async () => {
  const [count, value] = [600, 'x'.repeat(200_000)]
  await server.call('set', 'large', value)
  await server.call('config', 'resetstat')
  const front = await proxyFor(server.url)
  const [slow, other] = [await front.client(), await front.client()]
  slow.socket.pause()
  slow.send(...Array(count).fill('GETRANGE large 0 -1'), 'SET done 1')
  await until(() => [...front.proxy.clients].some(({ socket }) => socket.writableNeedDrain))
  for (let n = 1; n <= 100; n++) expect(await other.value('INCR n')).toBe(n)
  expect((await server.commandCalls()).getrange).toBeLessThan(count / 2)
  expect(await server.call('exists', 'done')).toBe(0)
  slow.socket.resume()
  for (let n = 0; n < count; n++) expect((await slow.take())[0].length).toBe(value.length + 11)
  expect(await slow.take()).toEqual([OK])
})

it("runs a module's commands for a client that has closed its sending side", async () => {
  const client = await (await proxyFor(server.url)).client()
  client.send('MODULE.INCRBY n 2', 'MODULE.INCRBY n 3')
  client.socket.end()
  expect(await client.take(3)).toEqual([':2\r\n', ':5\r\n'])
})

it('keeps small replies whole and in order while the socket fills up', async () => {
  const front = await proxyFor(server.url)
  const client = await front.client()
  const texts = Array.from({ length: 1500 }, (_, n) => `${n}`.padEnd(10_000, 'é'))
  client.socket.pause()
  client.send(...texts.map((text) => ['ECHO', text]))
  await until(() => [...front.proxy.clients][0].socket.writableLength > 0)
  client.socket.resume()
  expect((await client.take(texts.length)).join('') === texts.map(bulk).join('')).toBe(true)
})

it('gives each reader of large hot values the right one', async () => {
  const front = await proxyFor(server.url, { rules: [{ match: '*', pin: true }] })
  const clients = await Promise.all([2, 2, 2, 2, 3, 3].map((protocol) => front.client(`HELLO ${protocol}`)))
  for (const round of [1, 2, 3]) {
    const values = [0, 1].map((key) => Buffer.alloc(300_000, 0xff).fill(2 * round + key, 299_999))
    for (const [key, value] of values.entries()) await clients[0].ask(['SET', `${key}`, value])
    const right = clients.map(async (client, n) => (await client.ask(`GET ${n % 2}`)) === bulk(values[n % 2]))
    expect(await Promise.all(right)).not.toContain(false)
  }
})

it('answers a client that has closed its sending side', async () => {
  const client = await dial((await proxyFor(server.url)).address)
  client.send(...Array(1000).fill('INCR n'), 'XREAD STREAMS none 0')
  client.socket.end()
  expect((await client.take(1002)).slice(999)).toEqual([':1000\r\n', '*-1\r\n'])
})
