import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync } from 'node:fs'
import { describe, expect, onTestFinished, test } from 'vitest'
import { clients } from './support/clients.ts'
import { isRunning } from './support/processes.ts'
import { startCluster, startRedis, startSentinel } from './support/servers.ts'
import { until } from './support/until.ts'
import { startWire } from './support/wire.ts'

async function started(starting) {
  const running = await starting
  onTestFinished(() => running.stop())
  return running
}

function connected(client) {
  onTestFinished(() => client.disconnect())
  return client.on('error', () => {})
}

describe('a private server', () => {
  test('counts commands, restarts on its port and leaves nothing behind', async () => {
    const server = await started(startRedis({ args: ['--requirepass', 'secret'] }))
    await server.call('set', 'a', 1)
    expect(await server.commandCalls()).toMatchObject({ auth: 1, set: 1 })

    const { pid, port } = server
    await server.restart()
    expect([isRunning(pid), server.port, await server.call('get', 'a')]).toEqual([false, port, null])

    const [, dir] = await server.call('config', 'get', 'dir')
    server.pause()
    await server.stop()
    expect([isRunning(server.pid), existsSync(dir)]).toEqual([false, false])
  })

  test('names the cause when it cannot start', async () => {
    await expect(startRedis({ args: ['--no-such-setting', '1'] })).rejects.toThrow(/no-such-setting/)
  })

  test('ends when its parent is killed', async () => {
    const script = `
      const server = await (await import('./test/support/servers.ts')).startRedis()
      process.send([server.pid, (await server.call('config', 'get', 'dir'))[1]])`
    const parent = spawn(process.execPath, ['--import', 'tsx', '--input-type=module', '-e', script], {
      stdio: ['ignore', 'inherit', 'inherit', 'ipc'],
    })
    const [[pid, dir]] = await once(parent, 'message')
    expect(isRunning(pid)).toBe(true)
    parent.kill('SIGKILL')
    await expect.poll(() => isRunning(pid) || existsSync(dir)).toBe(false)
  })
})

describe.each([false, true])('with tls %s', (tls) => {
  test('a cluster moves a slot in steps and fails over', async () => {
    const cluster = await started(startCluster({ replicas: 1, tls }))
    const from = await cluster.primaryOf('k')
    const to = cluster.nodes.find((node) => node !== from)
    await from.call('set', 'k', 'v')

    const move = await cluster.beginMove(await from.call('cluster', 'keyslot', 'k'), to)
    await move.moveKeys()
    await expect(from.call('get', 'k')).rejects.toThrow(/^ASK/)
    await move.finish()
    expect(await cluster.primaryOf('k')).toBe(to)

    const promoted = await cluster.failover(to)
    expect(await promoted.call('get', 'k')).toBe('v')
    await until(async () => (await cluster.serversOf(await to.call('cluster', 'keyslot', 'k'))).length === 2)
    await promoted.kill()
    expect(await cluster.failover(promoted)).toBe(to)
  })

  test('a Sentinel fails over', async () => {
    const group = await started(startSentinel({ tls }))
    const { replica } = group
    await group.failover()
    expect(group.primary).toBe(replica)
    expect(await replica.call('set', 'k', 'v')).toBe('OK')
  })
})

test.each(clients)('the wire holds, releases, refuses and cuts for $name', async ({ Redis }) => {
  const server = await started(startRedis())
  const wire = await started(startWire(server.port))
  const redis = connected(new Redis({ host: wire.host, port: wire.port, retryStrategy: () => 10 }))
  await redis.ping()

  wire.silence()
  const reply = redis.incr('n')
  await until(() => wire.connections[0].requests.heldBytes)
  expect(await server.call('get', 'n')).toBeNull()
  wire.releaseRequests(({ requests }) => requests.text.includes('incr'))
  await until(() => wire.connections[0].replies.heldBytes)
  expect(await server.call('get', 'n')).toBe('1')
  wire.release()
  expect(await reply).toBe(1)

  wire.refuse()
  wire.cut()
  await until(() => redis.status === 'reconnecting')
  expect(wire.connections).toEqual([])
  wire.accept()
  expect(await redis.incr('n')).toBe(2)
})
