import { readFileSync } from 'node:fs'
import { afterEach, beforeEach, expect, test } from 'vitest'
import { noop } from '../../src/base/noop.ts'
import { doctor } from '../../src/inspect/index.ts'
import { launch } from '../support/processes.ts'
import { fillHash, Stage } from '../support/stage.ts'
import { until } from '../support/until.ts'

let stage: Stage
beforeEach(() => {
  stage = new Stage()
})
afterEach(() => stage.close())

const duration = '300ms'

const documentedRights = () => /on >\.\.\. (.*)/.exec(readFileSync('docs/doctor.md', 'utf8'))[1].split(' ')

test('finds nothing on a healthy server, and changes nothing', async () => {
  const { server, redis, url } = await stage.server()
  await redis.set('item:1', 'value')
  const own = await server.commandCalls()
  const changes = async () => (await server.info('persistence')).rdb_changes_since_last_save
  const before = await changes()
  expect(await doctor(url, { duration })).toMatchObject({
    findings: [],
    skipped: [],
    nodes: [{ heatSource: 'monitor' }],
  })
  expect(await changes()).toBe(before)
  const sent = Object.entries(await server.commandCalls()).filter(([name, calls]) => calls !== own[name])
  expect(sent.join()).not.toMatch(/config|reset|\bkeys/)
})

test('the command names a big key in its db, with a rule, and shows no value or password', async () => {
  const { server, redis, url } = await stage.server()
  await server.call('acl', 'setuser', 'oncall', 'on', '>secret', ...documentedRights())
  await redis.select(2)
  await fillHash(redis, "cart:'*", 30_000)
  const args = ['doctor', url.replace('//', '//oncall:secret@'), '--duration', duration, '--strict']
  const { code, stdout } = await launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', ...args])
    .result
  expect(code).toBe(2)
  expect(stdout).toContain(`rules:\n  - match: "cart:'\\\\*"\n    guard:`)
  expect(stdout).toContain(`heatsink split ${url}/2 'cart:'\\''*' --buckets`)
  expect(stdout).not.toMatch(/secret|Skipped/)
})

test('lists denied checks as skipped, and does not call the server fine', async () => {
  const { server, url } = await stage.server()
  await server.call('acl', 'setuser', 'app', 'on', '>secret', '~*', '+@all', '-@dangerous', '-scan')
  const { findings, skipped, verdict, nodes } = await doctor(url, {
    duration,
    username: 'app',
    password: 'secret',
  })
  expect(findings).toEqual([])
  expect(skipped.map(({ check }) => check.split(' (')[0])).toEqual([
    'INFO',
    'SLOWLOG',
    'LATENCY',
    'key heat',
    'SCAN',
  ])
  expect(verdict).not.toContain('fine')
  expect(nodes[0]).toMatchObject({ cpu: null, clients: null })
})

test('a server that a script holds is a finding, not an error', async () => {
  const { server, redis, url } = await stage.server('--lua-time-limit', '10')
  redis.eval('while true do end', 0).catch(noop)
  await until(() => server.call('ping').then(noop, (error) => error.message.startsWith('BUSY')))
  expect((await doctor(url)).findings).toMatchObject([
    { kind: 'slow-script', command: expect.stringMatching(/SCRIPT KILL$/) },
  ])
})

test('a server with no connection left is a finding, not an error', async () => {
  const { redis, url } = await stage.server('--maxclients', '1')
  await redis.ping()
  expect((await doctor(url)).findings).toMatchObject([{ kind: 'connection-pressure' }])
})

test('a dead node is named, and the rest of the cluster is still examined', async () => {
  const { cluster, url } = await stage.cluster()
  await cluster.nodes[2].kill()
  const { findings, nodes } = await doctor(url, { duration })
  expect(findings).toMatchObject([{ kind: 'node-down', node: `127.0.0.1:${cluster.nodes[2].port}` }])
  expect(nodes.map(({ heatSource }) => heatSource)).toEqual(['monitor', 'monitor', null])
})

test('refuses bad options before it connects', async () => {
  await expect(doctor('', { duration: '2' })).rejects.toThrow(/duration must be a time from 100ms to 1m/)
  await expect(doctor('', { sinse: '1m' } as any)).rejects.toThrow(/did you mean "since"/)
})
