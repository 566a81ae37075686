import { execFileSync } from 'node:child_process'
import { writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished } from 'vitest'
import { CACHE_ALL, serverForFile } from '../support/attached.ts'
import { tempFolder } from '../support/folders.ts'
import { childrenOf, isRunning, launch } from '../support/processes.ts'
import { until } from '../support/until.ts'
import { NO_TRACKING } from '../support/version.ts'
import { dial, OK, proxyFor } from './support.ts'

const server = await serverForFile()
await server.call('acl', 'setuser', 'untracked', 'on', '>pw', '~*', '+@all', ...NO_TRACKING)

async function run(workers: number) {
  const file = join(tempFolder({ 'policy.json': '{}' }), 'policy.json')
  const flags = ['--listen', '0', '--admin', '0', '--policy', file, '--workers', `${workers}`]
  const started = launch(process.execPath, [
    '--import',
    'tsx',
    'src/cli/main.ts',
    'proxy',
    server.url,
    ...flags,
  ])
  onTestFinished(() => void started.child.kill('SIGKILL'))
  const [, port, admin] = await until(
    () => /Listening on 127\.0\.0\.1:(\d+).*Metrics at (\S+)\/metrics/s.exec(started.output.stdout),
    { timeoutMs: 50_000 },
  )
  const metric = async (name: string) => {
    const text = await (await fetch(`${admin}/metrics`)).text()
    expect(text).not.toContain('secret42')
    const rows = text.split('\n').filter((row) => new RegExp(`^heatsink_${name}`).test(row))
    return rows.reduce((sum, row) => sum + Number(row.split(' ').at(-1)), 0)
  }
  return { ...started, file, admin, metric, address: { host: '127.0.0.1', port: Number(port) } }
}

describe.each([1, 2])('with %i workers', (workers) => {
  it('reloads its policy, shows writes on every connection, reports, and drains', async () => {
    const { child, output, result, file, admin, metric, address } = await run(workers)
    const status = async (path: string) => (await fetch(admin + path)).status
    expect(await Promise.all(['/health', '/ready', '/keys'].map(status))).toEqual([200, 200, 404])

    writeFileSync(file, JSON.stringify(CACHE_ALL))
    await until(() => output.stderr.includes('The new policy is in force'))
    writeFileSync(file, '{"rules": [{"match": "*", "livesOn": "big"}]}')
    await until(() => output.stderr.includes('The previous policy stays in force'))

    child.kill('SIGHUP')
    await until(() => output.stderr.includes('Ignored SIGHUP'))

    const clients = []
    for (let n = 0; n < 4; n++) {
      clients.push(await dial(address))
      await clients[n].ask(`HELLO ${2 + (n >> 1)} AUTH untracked pw SETNAME shop`)
    }
    expect(await metric('proxy_connections')).toBe(4)
    const readAll = () => Promise.all(clients.map((client) => client.value('GET user:secret42')))
    for (const [n, writer] of clients.entries()) {
      await writer.ask(`SET user:secret42 ${n}`)
      expect(await readAll()).toEqual(Array(4).fill(`${n}`))
      await until(async () => {
        await server.call('config', 'resetstat')
        await readAll()
        return !(await server.commandCalls()).get
      })
    }
    await clients[0].all(...Array(1000).fill('GET user:secret42'))
    expect(JSON.parse(await clients[1].value('HEATSINK HOTKEYS'))).toMatchObject([
      { key: 'user:secret42', clients: [{ client: '127.0.0.1 shop' }] },
    ])

    const [busy, idle] = clients
    await busy.all('MULTI', 'SET last 1')
    const children = childrenOf(child.pid)
    child.kill('SIGTERM')
    await idle.closed
    expect(await status('/ready')).toBe(503)
    expect(await busy.ask('EXEC')).toBe(`*1\r\n${OK}`)
    expect((await result).code).toBe(0)
    await until(() => !children.some(isRunning))
  })
})

it('replaces a worker that dies, and goes on acknowledging writes', async () => {
  const { child, output, file, address, metric } = await run(2)
  writeFileSync(file, JSON.stringify(CACHE_ALL))
  await until(() => output.stderr.includes('The new policy is in force'))
  const before = childrenOf(child.pid)
  // The last one, since the TypeScript loader may have started a process of its own first.
  process.kill(before.at(-1), 'SIGKILL')
  await until(() => /Starting worker \d again/.test(output.stderr))
  const client = await dial(address)
  await until(async () => {
    expect(await client.ask('SET k 1')).toBe(OK)
    return childrenOf(child.pid).length >= before.length
  })
  expect(await metric('proxy_connections')).toBe(1)
})

it('answers what is under way before it stops', async () => {
  const front = await proxyFor(server.url)
  const client = await front.client()
  server.pause()
  client.send('INCR n', 'INCR n')
  await until(() => [...front.proxy.clients][0].pending === 2)
  const drained = front.proxy.drain()
  server.resume()
  expect(await client.take(3)).toEqual([':1\r\n', ':2\r\n'])
  await drained
})

describe('a client that is blocked when the proxy stops', () => {
  async function blockedClient() {
    const front = await proxyFor(server.url)
    const client = await front.client()
    client.send('BLPOP jobs 0')
    await until(async () => (await server.call<string>('info', 'clients')).includes('blocked_clients:1'))
    return { client, proxy: front.proxy }
  }

  it('is disconnected without an error', async () => {
    const { client, proxy } = await blockedClient()
    await proxy.drain(60_000)
    expect(await client.take()).toEqual([])
  })

  it('gets the element that Redis had already taken for it', async () => {
    const { client, proxy } = await blockedClient()
    // This process waits for the push, so the proxy begins to stop with the reply unread.
    const push = `net.connect(${server.port}, '127.0.0.1').end('RPUSH jobs x\\r\\n').resume()`
    execFileSync(process.execPath, ['-e', push])
    const drained = proxy.drain(60_000)
    for (const each of proxy.clients) each.flush()
    expect(await client.take(2)).toEqual(['*2\r\n$4\r\njobs\r\n$1\r\nx\r\n'])
    await drained
  })
})
