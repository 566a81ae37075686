import { cpSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join, resolve } from 'node:path'
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest'
import { tempFolder } from './support/folders.ts'
import { launch } from './support/processes.ts'
import { startRedis } from './support/servers.ts'

const manifest = JSON.parse(readFileSync('package.json', 'utf8'))
const SOURCES = ['package.json', 'package-lock.json', 'tsconfig.json', 'tsdown.config.ts', 'scripts', 'src']

describe('the packed package, outside the checkout', () => {
  const app = mkdtempSync(join(tmpdir(), 'heatsink-test-'))
  const heatsink = join(app, 'node_modules/.bin/heatsink')

  async function run(program, args, cwd = app) {
    const { code, stdout, stderr } = await launch(program, args, { cwd }).result
    expect(code, stdout + stderr).toBe(0)
    return stdout.trim()
  }

  beforeAll(async () => {
    // Packing builds, so a copy is packed and the checkout's dist/ stays as it is.
    const copy = join(app, 'copy')
    for (const path of SOURCES) cpSync(path, join(copy, path), { recursive: true })
    symlinkSync(resolve('node_modules'), join(copy, 'node_modules'))
    await run('npm', ['pack', '--pack-destination', app], copy)
    rmSync(copy, { recursive: true })

    // Linking the declared dependencies, and only those, keeps the test off the network.
    const linked = [...Object.keys(manifest.dependencies), '@types/node'].map((name) =>
      resolve('node_modules', name),
    )
    const tarball = `./${manifest.name}-${manifest.version}.tgz`
    writeFileSync(join(app, 'package.json'), '{}')
    await run('npm', ['install', '--offline', '--ignore-scripts', '--no-audit', tarball, ...linked])
  }, 180_000)

  afterAll(() => rmSync(app, { recursive: true, force: true }))

  test.each([
    ['app.mjs', "import { attach } from 'redis-heatsink'; import { Redis } from 'ioredis'"],
    ['app.cjs', "const { attach } = require('redis-heatsink'); const { Redis } = require('ioredis')"],
  ])('attaches in %s, and lets the process end', async (file, imports) => {
    const server = await startRedis()
    onTestFinished(() => server.stop())
    await server.call('set', 'greeting', 'hello')
    const program = `${imports}
      const redis = new Redis('${server.url}')
      const sink = attach(redis)
      redis.get('greeting').then((value) => {
        console.log(value, sink.stats().reads)
        redis.disconnect()
      })`
    writeFileSync(join(app, file), program)
    expect(await run(process.execPath, [file])).toBe('hello 1')
  })

  test('loads no client, command or demo code with the library', async () => {
    const loaded = await run(process.execPath, [
      '-p',
      "require('redis-heatsink'); Object.keys(require.cache).join('\\n')",
    ])
    expect(loaded).toContain('dist/index.cjs')
    expect(loaded).not.toMatch(/node_modules\/(ioredis|commander|zod)\/|dist\/cli/)
  })

  test('has types for import and for require', async () => {
    const program = `
      import { Cluster, Redis } from 'ioredis'
      import { attach } from 'redis-heatsink'
      export const keys: string[] = attach(new Redis()).hotKeys().map(({ key }) => key)
      attach(new Cluster([]), { rules: [{ match: 'product:*', maxStale: '1s' }] })
      // @ts-expect-error: a duration needs its unit
      attach(new Redis(), { rules: [{ match: '*', maxStale: 1000 }] })`
    const files = ['types.mts', 'types.cts']
    for (const file of files) writeFileSync(join(app, file), program)
    const flags = ['--noEmit', '--strict', '--module', 'node16', '--types', 'node']
    expect(await run(resolve('node_modules/.bin/tsc'), [...flags, ...files])).toBe('')
  })

  test('runs its command', async () => {
    expect(await run(heatsink, ['--version'])).toBe(manifest.version)
    expect(JSON.parse(await run(heatsink, ['demo', '--json', '--duration', '200ms'])).runs).toHaveLength(4)
  })
})

test('the lock file names no registry', () => {
  expect(readFileSync('package-lock.json', 'utf8')).not.toContain('"resolved"')
})

test('the layer check names each import that points the wrong way', async () => {
  const source = tempFolder({
    'console/page.tsx':
      "import type { A } from '../server/a.ts'\nimport '../base/a.ts'\nimport { b } from '../server/b.ts'",
    'engine/good.ts': "import '../base/a.ts'\nimport './b.ts'",
    'engine/up.ts': "await import('../sdk/a.ts')",
    'sdk/client.ts': "import type { Redis } from 'ioredis'",
    'sdk/sideways.ts': "export * from '../proxy/a.ts'",
  })
  const { code, stderr } = await launch(process.execPath, ['--import', 'tsx', 'scripts/layers.ts', source])
    .result
  expect(code).toBe(1)
  expect(stderr.replaceAll(`${source}/`, '').trim().split('\n')).toEqual([
    'console/page.tsx: console may import only types from ../server/b.ts',
    'engine/up.ts: engine may not import ../sdk/a.ts',
    'sdk/client.ts: sdk may not import the client ioredis',
    'sdk/sideways.ts: sdk may not import ../proxy/a.ts',
  ])
})
