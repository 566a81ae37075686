import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { VERDICT_MS } from '../../src/proxy/limits.ts'
import { CACHE_ALL, serverForFile } from '../support/attached.ts'
import { loopbackCertificate } from '../support/certificate.ts'
import { tempFolder } from '../support/folders.ts'
import { startRedis } from '../support/servers.ts'
import { skippingClock } from '../support/skipping-clock.ts'
import { dial, OK, proxyFor } from './support.ts'

const server = await serverForFile({ args: ['--requirepass', 'secret'] })
const url = `redis://:secret@${server.host}:${server.port}`
const user = (name: string, ...rules: string[]) =>
  server.call('acl', 'setuser', name, 'reset', 'on', '>pw', '+@all', ...rules)

it("gives no client the proxy's login, even for a key in memory", async () => {
  const front = await proxyFor(url, CACHE_ALL)
  const member = await front.client('AUTH secret', 'SET k 1')
  await front.cached(member, 'GET k')
  const stranger = await front.client()
  const lines = ['GET k', 'HELLO 3', 'SELECT 1', 'MULTI', 'SUBSCRIBE a', 'HEATSINK HOTKEYS', 'CLUSTER SLOTS']
  for (const reply of await stranger.all(...lines)) expect(reply).toMatch(/^-NOAUTH/)
  expect((await stranger.all('AUTH wrong', 'GET k')).join('')).toMatch(/^-WRONGPASS.*\r\n-NOAUTH/)
  expect((await member.all('AUTH wrong', 'GET k', 'RESET', 'GET k')).join('')).toMatch(
    /\n1\r\n\+RESET\r\n-NOAUTH/,
  )
})

it('shares neither replies nor hot keys across users', async () => {
  await Promise.all([user('ann', '~*'), user('bob', '~bob:*')])
  const front = await proxyFor(url, CACHE_ALL)
  const [ann, bob] = [await front.client('AUTH ann pw', 'SET payroll 1'), await front.client('AUTH bob pw')]
  await front.cached(ann, 'GET payroll')
  expect(await ann.value('HEATSINK HOTKEYS')).toContain('payroll')
  expect(await bob.value('HEATSINK HOTKEYS')).not.toContain('payroll')
  for (const reply of await bob.all('GET payroll', 'GET payroll', 'MGET payroll'))
    expect(reply).toMatch(/^-NOPERM/)
  expect((await ann.all('AUTH bob pw', 'GET payroll'))[1]).toMatch(/^-NOPERM/)
})

it('refuses an old password, though a shared connection is logged in with it', async () => {
  await user('ann', '~*')
  const clock = skippingClock()
  const front = await proxyFor(url, {}, { clock })
  const early = await front.client('AUTH ann pw')
  await server.call('acl', 'setuser', 'ann', 'resetpass', '>new')
  clock.skip(VERDICT_MS)
  const late = await front.client()
  expect(await late.all('AUTH ann pw', 'AUTH ann new')).toEqual([expect.stringMatching(/^-WRONGPASS/), OK])
  expect(await early.ask('SET k 1')).toBe(OK)
  await server.call('acl', 'deluser', 'ann')
  await expect.poll(() => early.ask('GET k')).toMatch(/^-WRONGPASS/)
})

it('takes only small commands before a login, and a large one pipelined behind it', async () => {
  const front = await proxyFor(url)
  const set = ['SET', 'k', 'x'.repeat(200_000)]
  expect(await (await dial(front.address)).all('AUTH secret', set)).toEqual([OK, OK])
  expect(await (await front.client()).all(['SET', 'k', 'x'.repeat(20_000)], 'PING')).toEqual([
    expect.stringMatching(/^-ERR Protocol error/),
  ])
})

describe('TLS', () => {
  async function secured() {
    const { cert, key } = await loopbackCertificate()
    const behind = await startRedis({ tls: true })
    onTestFinished(() => behind.stop())
    const folder = tempFolder({ cert, key })
    return { cert, key, url: behind.url, certFile: join(folder, 'cert'), keyFile: join(folder, 'key') }
  }

  it('works on both sides, and checks the certificate of Redis', async () => {
    const { cert, key, url, certFile } = await secured()
    const front = await proxyFor(url, {}, { upstream: { tlsCa: certFile }, tls: { cert, key } })
    const client = await dial(front.address, { ca: cert })
    const value = 'x'.repeat(900_000)
    await client.ask(['SET', 'k', value])
    expect(await client.value('GET k')).toBe(value)
    expect(await (await dial(front.address)).all('PING')).toEqual([])
    await expect(proxyFor(url)).rejects.toThrow(/certificate/i)
  })

  it('lends its own certificate only to clients that have one', async () => {
    const { cert, key, url, certFile, keyFile } = await secured()
    const upstream = { tlsCa: certFile, tlsCert: certFile, tlsKey: keyFile }
    await expect(proxyFor(url, {}, { upstream })).rejects.toThrow(/--listen-ca/)
    const front = await proxyFor(url, {}, { upstream, tls: { cert, key, ca: cert } })
    expect(await (await dial(front.address, { ca: cert, cert, key })).all('PING')).toEqual(['+PONG\r\n'])
    expect(await (await dial(front.address, { ca: cert })).all('PING')).toEqual([])
  })
})
