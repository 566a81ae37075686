import { readdirSync } from 'node:fs'
import { PassThrough } from 'node:stream'
import { expect, onTestFinished, test, vi } from 'vitest'
import { LiveOutput } from '../src/cli/terminal.ts'
import { tempFolder } from './support/folders.ts'
import { childrenOf, isRunning, launch } from './support/processes.ts'
import { until } from './support/until.ts'

// Three servers, a janitor for each, and the application.
const CHILDREN_IN_A_STORM = 7

function demo(args, env = {}) {
  const temp = tempFolder()
  const run = launch(process.execPath, ['--import', 'tsx', 'src/cli/main.ts', 'demo', ...args], {
    env: { ...process.env, TMPDIR: temp, ...env },
  })
  onTestFinished(() => void run.child.kill('SIGKILL'))
  const children = (count) =>
    until(() => {
      const pids = childrenOf(run.child.pid)
      return pids.length >= count && pids
    })
  return { ...run, children, folders: () => readdirSync(temp).filter((name) => name.startsWith('heatsink-')) }
}

test('measures the same storm four ways', async () => {
  const { result, folders } = demo(['--json', '--duration', '1s'])
  const { code, stdout, stderr } = await result
  expect(code, stderr).toBe(0)
  const { runs, hotKey } = JSON.parse(stdout)
  const [bare, attached, rule, copies] = runs

  expect(runs.map(({ mode }) => mode)).toEqual(['bare', 'attached', 'rule', 'copies'])
  // Ratios of counts, which hold however slow the machine is.
  expect(bare.redisReadsPerSec).toBe(bare.readsPerSec)
  expect(attached.redisReadsPerSec).toBeLessThan(attached.readsPerSec / 2)
  expect(rule.redisReadsPerSec).toBeLessThan(rule.readsPerSec / 2)
  expect(runs.map(({ absorbMs }) => absorbMs)).toEqual([null, ...Array(3).fill(expect.any(Number))])
  expect(bare.hotNodeReadsPerSec).toBe(bare.redisReadsPerSec)
  expect(copies.hotNodeReadsPerSec).toBeLessThan(copies.redisReadsPerSec)

  expect(bare.nodes).toHaveLength(3)
  expect(bare.nodes.toSorted((a, b) => b.commandsPerSec - a.commandsPerSec)[0].port).toBe(hotKey.port)
  for (const latency of runs.flatMap((run) => [run.hotKey, run.bystanders])) {
    expect(latency.p50Ms).toBeGreaterThan(0)
    expect(latency.p99Ms).toBeGreaterThanOrEqual(latency.p50Ms)
  }
  expect(folders()).toEqual([])
})

test('prints a plain table without a terminal', async () => {
  const { stdout, stderr } = await demo(['--duration', '300ms']).result
  expect(stdout).toMatch(/bare +attached +with a rule +with copies/)
  expect(stdout).toMatch(/Bystander keys.*\n +p50( +[\d.]+ ms){4}\n/)
  expect(stdout + stderr).not.toContain('\x1b')
})

test.each([
  ['SIGINT', 'while the cluster forms', 2, 130],
  ['SIGINT', 'with the application running', CHILDREN_IN_A_STORM, 130],
  ['SIGTERM', 'with the application running', CHILDREN_IN_A_STORM, 143],
])('cleans up before it exits on %s %s', async (signal, _, count, code) => {
  const { child, children, result, folders } = demo(['--duration', '5m'])
  await until(() => folders().length)
  const pids = await children(count)
  child.kill(signal)
  expect(await result).toMatchObject({ code, stdout: '' })
  expect([pids.filter(isRunning), folders()]).toEqual([[], []])
})

test('leaves nothing behind even when it is killed', async () => {
  const { child, children, folders } = demo(['--duration', '5m'])
  const pids = await children(CHILDREN_IN_A_STORM)
  child.kill('SIGKILL')
  await expect.poll(() => [pids.filter(isRunning), folders()]).toEqual([[], []])
})

test.each(['5', 'soon', '0s', '2d'])('refuses --duration %s', async (duration) => {
  const { code, stderr } = await demo(['--duration', duration]).result
  expect([code, stderr]).toEqual([1, expect.stringContaining('from 200ms to 10m')])
})

test('fails in one line when there is no Redis', async () => {
  const { code, stderr } = await demo([], { HEATSINK_REDIS_SERVER: './missing' }).result
  expect([code, stderr]).toEqual([
    1,
    'error: HEATSINK_REDIS_SERVER is "./missing", which is not a program.\n',
  ])
})

test('a terminal has its live block erased before the next line', () => {
  vi.stubEnv('TERM', 'xterm')
  onTestFinished(() => void vi.unstubAllEnvs())
  const terminal = Object.assign(new PassThrough({ encoding: 'utf8' }), { isTTY: true })
  const output = new LiveOutput(terminal)
  output.draw(['one', 'two'])
  expect(terminal.read()).toContain('one\ntwo\n')
  output.log('done')
  expect(terminal.read()).toBe('\r\x1b[2A\x1b[J\x1b[?7l\x1b[?7hdone\n')
})
