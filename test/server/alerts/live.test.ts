import { Redis } from 'ioredis'
import { expect, onTestFinished, test } from 'vitest'
import { attach } from '../../../src/index.ts'
import { times } from '../../support/attached.ts'
import { tempFolder } from '../../support/folders.ts'
import { launch } from '../../support/processes.ts'
import { startRedis } from '../../support/servers.ts'
import { apiAt, TOKEN } from '../support.ts'
import { receiver } from './stage.ts'

async function serveProcess(data: string, listen: string) {
  const args = ['--import', 'tsx', 'src/cli/main.ts', 'serve', '--data', data, '--listen', listen]
  const { child, output, result } = launch(process.execPath, args, {
    env: { ...process.env, HEATSINK_TOKEN: TOKEN },
  })
  const kill = () => {
    child.kill('SIGKILL')
    return result
  }
  onTestFinished(async () => void (await kill()))
  const url = () => /http:\/\/127\.0\.0\.1:\d+/.exec(output.stdout + output.stderr)?.[0]
  await expect.poll(url, { timeout: 45_000 }).toBeDefined()
  return { url: url() as string, kill }
}

test('real traffic raises an alert and an incident, and both survive kill -9 in mid-delivery', {
  timeout: 120_000,
}, async () => {
  const redis = await startRedis({ args: ['--slowlog-log-slower-than', '0'] })
  onTestFinished(() => redis.stop())
  const data = tempFolder()
  const first = await serveProcess(data, '127.0.0.1:0')
  const { ok, get } = apiAt(first.url)
  const hook = await receiver()
  hook.answer = () => {}
  await ok('POST', '/api/channels', { name: 'hook', kind: 'webhook', url: hook.url })
  await ok('POST', '/api/deployments', {
    name: 'prod',
    connection: { url: `redis://${redis.host}:${redis.port}` },
    schedule: { doctorEvery: null, scanWindow: null },
  })
  const conditions = [{ name: 'Busy', on: 'key', all: [{ metric: 'accessesPerSec', over: 200 }] }]
  await ok('PUT', '/api/alert-settings', { ...(await get('/api/alert-settings')), sustain: '2s', conditions })

  const { token } = await ok('POST', '/api/tokens', { name: 'agents', role: 'agent' })
  for (let agent = 0; agent < 2; agent++) {
    const client = new Redis(redis.port, redis.host)
    const sink = attach(client, {
      server: { url: first.url, token },
      rules: [{ match: 'item:*', maxStale: '1s' }],
    })
    await client.set('item:7', 'a private value')
    const storm = setInterval(() => times(40, () => client.get('item:7')).catch(() => {}), 20)
    onTestFinished(async () => {
      clearInterval(storm)
      await sink.close()
      client.disconnect()
    })
  }
  await expect.poll(() => hook.requests.length).toBe(1)
  await first.kill()
  hook.answer = hook.accept
  await serveProcess(data, new URL(first.url).host)

  await expect.poll(async () => (await get('/api/deliveries')).at(-1).state).toBe('delivered')
  expect(hook.requests[1]?.headers['webhook-id']).toBe(hook.requests[0]?.headers['webhook-id'])
  expect(await get('/api/alerts')).toMatchObject([{ deployment: 'prod', key: 'item:7', state: 'firing' }])
  const [{ id }] = await get('/api/incidents')
  const { timeline, evidence, rules } = await get(`/api/incidents/${id}`)
  expect(timeline.map(({ kind }: any) => kind)).toEqual(
    expect.arrayContaining(['detected', 'protected', 'alerted']),
  )
  expect(evidence.nodes[0].info).toHaveProperty('redis_version')
  expect(rules).toEqual([{ match: 'item:*', maxStale: '1s' }])
  const postmortem = await get(`/api/incidents/${id}/postmortem`)
  expect(postmortem).toContain('| Took | Command | Key |')
  expect(postmortem).not.toContain('a private value')
})
