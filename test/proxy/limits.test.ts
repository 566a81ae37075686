import { expect, it } from 'vitest'
import { MAX_LANES } from '../../src/proxy/limits.ts'
import { serverForFile } from '../support/attached.ts'
import { until } from '../support/until.ts'
import { dial, OK, proxyFor } from './support.ts'

const server = await serverForFile({ args: ['--databases', '100'] })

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
  await until(() => front.proxy.clients.size === 0)
  expect(await (await dial(front.address)).ask('PING')).toBe('+PONG\r\n')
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

it('answers a client that has closed its sending side', async () => {
  const client = await dial((await proxyFor(server.url)).address)
  client.send(...Array(1000).fill('INCR n'), 'XREAD STREAMS none 0')
  client.socket.end()
  expect((await client.take(1002)).slice(999)).toEqual([':1000\r\n', '*-1\r\n'])
})
