import fc from 'fast-check'
import { expect, test } from 'vitest'
import { unifiedDiff } from '../../../src/server/policy/diff.ts'
import { onEachDatabase, serve } from '../support.ts'
import { applyPolicy, rule } from './scene.ts'

onEachDatabase((storage) => {
  test('versions keep their text, refuse a conflicting edit on any server, and roll back', async () => {
    const options = { storage: await storage() }
    const [one, other] = [await serve(options), await serve(options)]
    const text = `# Agreed with payments.\r\n${rule('maxStale: 1s')}`
    await one.ok('PUT', '/api/policy', { text, baseVersion: 0, message: 'first' })
    const edits = await Promise.all(
      [one, other].map(({ call }, n) =>
        call('PUT', '/api/policy', { text: rule(`maxStale: ${n + 2}s`), baseVersion: 1 }),
      ),
    )
    expect(edits.map(({ status }) => status).sort()).toEqual([200, 409])
    expect(edits.find(({ status }) => status === 409).body.message).toMatch(/admin has applied version 2/)

    const back = await other.ok('POST', '/api/policy/rollback', { version: 1, baseVersion: 2 })
    expect(back).toMatchObject({
      version: 3,
      text,
      changed: true,
      diff: expect.stringContaining('+# Agreed'),
    })
    expect(await one.ok('PUT', '/api/policy', { text, baseVersion: 1 })).toMatchObject({
      version: 3,
      changed: false,
    })
    expect((await one.get('/api/policy/diff?from=1')).diff).toBe('')
    expect(await one.get('/api/policy/versions?before=2')).toMatchObject([
      { version: 1, author: 'admin', message: 'first' },
    ])
    expect((await one.get('/api/audit?limit=1'))[0].action).toBe('policy.rollback')
    await expect.poll(() => one.parts.governance.version).toBe(3)
  })

  test('policy templates are shipped, saved and deleted', async () => {
    const { get, ok, call } = await serve({ storage: await storage() })
    const rules = [{ match: 'menu:*', maxStale: '2s' }]
    const saved = await ok('POST', '/api/policy-templates', { name: 'Menus', rules })
    const all = await get('/api/policy-templates')
    expect(all.map(({ name }) => name)).toEqual([
      'Product details',
      'Dictionaries',
      'Flash sales',
      'Leaderboards',
      'Menus',
    ])
    expect(all.at(-1)).toMatchObject({ rules, shipped: false })
    for (const { text } of all)
      expect(await ok('POST', '/api/policy/check', { text })).toMatchObject({ valid: true, warnings: [] })
    expect((await call('POST', '/api/policy-templates', { name: 'menus', rules })).status).toBe(409)
    expect(
      (await call('POST', '/api/policy-templates', { name: 'Bad', rules: [{ match: 'a', ttl: 1 }] })).status,
    ).toBe(400)
    await ok('DELETE', `/api/policy-templates/${saved.id}`)
    expect(await get('/api/policy-templates')).toHaveLength(4)
  })
})

test('a check gives each mistake its line, and saves nothing', async () => {
  const { ok, call, get } = await serve()
  const text =
    'rules:\n  - match: a\n    maxStal: 1s\n  - match: b\n    split: true\n  - match: c\n    target: { share: 10 }\n'
  expect((await ok('POST', '/api/policy/check', { text })).errors).toEqual([
    { line: 3, message: expect.stringContaining('did you mean "maxStale"') },
    { line: 5, message: expect.stringContaining("put split in the application's own policy") },
    { line: 7, message: expect.stringContaining('rules[2].target.share must be a percentage') },
  ])
  for (const bad of [text, '', 'rules: [', '- 1', 'rules: 5', 'rules: [5]', rule('livesOn: sale')])
    expect((await call('PUT', '/api/policy', { text: bad, baseVersion: 0 })).body.code).toBe('INVALID_POLICY')
  expect((await get('/api/policy')).version).toBe(0)
})

test('a rule is dead only if an earlier one reaches all of its agents', async () => {
  const { ok } = await serve()
  const warnings = async (first: string, second: string) => {
    const text = `rules:\n- { match: "a:*", target: {${first}} }\n- { match: "a:1", target: {${second}} }`
    return (await ok('POST', '/api/policy/check', { text })).warnings
  }
  expect(await warnings('share: 10%', '')).toEqual([])
  expect(await warnings('share: 50%', 'share: 10%')).toMatchObject([
    { line: 3, message: expect.stringContaining('never applies') },
  ])
  expect(await warnings('service: shpo', '')).toEqual([
    { line: 2, message: 'No connected agent is of the service "shpo".' },
  ])
})

test('a rule reaches the service, deployment and stable share that it targets', async () => {
  const server = await serve()
  const directive = (id: string, service = 'shop', deployment = 'main') =>
    server.parts.governance.directiveFor({ id, service, deployment })
  const ids = Array.from({ length: 2000 }, (_, n) => `agent-${n}`)
  const reached = async (share: string) => {
    await applyPolicy(
      server,
      rule(`pin: true, Target: { service: [shop, cart], deployment: main, share: ${share} }`),
    )
    return ids.filter((id) => directive(id).policy.rules.length > 0)
  }
  const [few, more] = [await reached('10%'), await reached('50%')]
  expect(Math.abs(few.length - 200)).toBeLessThan(45)
  expect(more).toEqual(expect.arrayContaining(few))
  expect(directive(few[0]).policy).toEqual({ rules: [{ match: 'product:*', pin: true }] })
  expect(directive(few[0])).toBe(directive(few[1], 'cart'))
  for (const other of [directive(few[0], 'search'), directive(few[0], 'shop', 'staging')]) {
    expect(other.policy.rules).toEqual([])
    expect(other.revision).not.toBe(directive(few[0]).revision)
  }
})

test('a diff, applied by its line numbers, turns the one text into the other', () => {
  const lines = fc.array(fc.constantFrom('a', 'b', 'c', '', '-'), { maxLength: 30, size: 'max' })
  const side = (all: string[]) => ({ name: 'x', text: all.map((line) => `${line}\n`).join('') })
  const property = fc.property(lines, fc.nat(30), lines, (from, at, put) => {
    const to = [...put.slice(0, 2), ...from.slice(0, at), ...put.slice(2, 5), ...from.slice(at + 2)]
    const patched = [...from]
    for (const hunk of unifiedDiff(side(from), side(to)).split(/^@@ /m).slice(1)) {
      const [head, ...body] = hunk.slice(0, -1).split('\n')
      const [, olds, start, news] = head.match(/\d+/g).map(Number)
      const without = (mark: string) => body.filter((line) => line[0] !== mark).map((line) => line.slice(1))
      expect(patched.splice(news === 0 ? start : start - 1, olds, ...without('-'))).toEqual(without('+'))
    }
    expect(patched).toEqual(to)
  })
  fc.assert(property, { seed: 8, numRuns: 500 })
})
