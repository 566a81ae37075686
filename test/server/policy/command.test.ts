import { readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { expect, test } from 'vitest'
import { tempFolder } from '../../support/folders.ts'
import { serve } from '../support.ts'
import { applyPolicy, cliFor, rule } from './scene.ts'

async function scene() {
  const server = await serve()
  const file = join(tempFolder(), 'policy.yaml')
  const policy = (args: string[], env = {}) => cliFor(server)(['policy', ...args], env).result
  const edit = (from: string, to: string) => writeFileSync(file, readFileSync(file, 'utf8').replace(from, to))
  return { server, file, policy, edit }
}

test("get, edit and apply goes on from its own edits, and never over someone else's", async () => {
  const { server, file, policy, edit } = await scene()
  await applyPolicy(server, rule('maxStale: 1s'))
  writeFileSync(file, `\ufeff${(await policy(['get'])).stdout.replaceAll('\n', '\r\n')}`)
  edit('maxStale: 1s', 'maxStale: 2s')
  expect(await policy(['diff', file])).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/^\+.*2s }$/m),
  })
  expect(await policy(['apply', file, '-m', 'sale'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('as version 2'),
  })
  edit('maxStale: 2s', 'maxStale: 3s')
  expect(JSON.parse((await policy(['apply', file, '--json', '--wait', '1s'])).stdout)).toMatchObject({
    version: 3,
    text: rule('maxStale: 3s').replaceAll('\n', '\r\n'),
    rollout: { agents: 0 },
  })

  await applyPolicy(server, rule('exact: true'))
  expect(await policy(['apply', file])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/from version 3.*has version 4, by admin/),
  })
  writeFileSync(file, rule('pin: true'))
  expect(await policy(['apply', file])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('--base 4'),
  })
  expect((await server.get('/api/policy')).text).toBe(rule('exact: true'))
  expect((await policy(['apply', file, '--force'])).code).toBe(0)
  expect((await policy(['rollback', '4'])).stdout).toContain('as version 6')
  expect((await policy(['history'])).stdout).toMatch(/^ +2 .* admin +sale$/m)
}, 90_000)

test('check needs no server, and explain keeps a name as text', async () => {
  const { server, file, policy } = await scene()
  writeFileSync(file, `${rule('pin: true')}  - { match: "product:1", pin: true }\n`)
  expect(await policy(['check', file], { HEATSINK_SERVER: '' })).toMatchObject({
    code: 2,
    stdout: expect.stringMatching(/^warning: line 3: /),
  })
  expect(await policy(['status'], { HEATSINK_TOKEN: 'wrong' })).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('token'),
  })
  await server.parts.deployments.resolve({ name: 'main', nodes: [] })
  await applyPolicy(server, rule('maxStale: 1s'))
  const { stdout } = await policy(['explain', 'product:\x1b[2J'])
  expect(stdout).toContain('"product:\\x1b[2J" on main')
  expect(stdout).toMatch(/maxStale +1s +1 +yes/)
}, 60_000)
