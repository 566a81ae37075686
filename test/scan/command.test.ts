import { copyFileSync, createReadStream, readFileSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { PassThrough } from 'node:stream'
import { afterAll, beforeAll, expect, test } from 'vitest'
import { compareScans, scan, scanToCsv, scanToHtml } from '../../src/inspect/index.ts'
import { tempFolder } from '../support/folders.ts'
import { launch } from '../support/processes.ts'
import { startRedis } from '../support/servers.ts'
import { until } from '../support/until.ts'
import { fillShop, heatsink, ownRedis, repeat, type Server, SHOP_KEYS } from './support.ts'

let shop: Server
let dump: string
beforeAll(async () => {
  shop = await startRedis({ args: ['--maxmemory-policy', 'allkeys-lfu'] })
  await fillShop(shop)
  await repeat(shop, 200_000, `redis.call('zcard', 'rank:day')`)
  await shop.call('save')
  dump = join((await shop.call<string[]>('config', 'get', 'dir'))[1], 'dump.rdb')
})
afterAll(() => shop.stop())

test('a dump gives the report of its server, with LFU ranks', async () => {
  const [offline, live] = [await scan(dump), await scan(shop.url)]
  const counts = ({ templates }) =>
    Object.fromEntries(templates.map(({ template, keys }) => [template, keys]))
  expect(counts(offline)).toEqual(counts(live))
  expect(offline).toMatchObject({
    keys: SHOP_KEYS,
    complete: true,
    bigKeys: 4,
    noTtl: { keys: live.noTtl.keys },
  })
  expect(offline.hottest[0].key).toBe('rank:day')
  expect(offline.biggest[0].remedies[2].command).toBe(`heatsink remove "\${REDIS_URL%/[0-9]}/0" page:home`)
  expect((await scan(createReadStream(dump), { match: 'session:*' })).keys).toBe(1300)
})

test('several dumps are nodes, and one bad dump fails the scan by name', async () => {
  const copy = join(tempFolder(), 'copy.rdb')
  copyFileSync(dump, copy)
  expect((await scan([dump, copy])).nodes).toMatchObject([{ keys: SHOP_KEYS }, { keys: SHOP_KEYS }])
  await expect(scan([dump, dump])).rejects.toThrow(/named twice/)
  await expect(scan('app:hunter2@cache:1')).rejects.toThrow(/^Cannot read that file/)
  writeFileSync(copy, readFileSync(dump).subarray(0, 5000))
  await expect(scan([dump, copy])).rejects.toThrow(/copy\.rdb: .*offset/)
})

test('a stalled stream can be interrupted', async () => {
  const report = await scan(new PassThrough(), { signal: AbortSignal.timeout(20) })
  expect(report).toMatchObject({ complete: false, gaps: ['The scan was interrupted.'] })
})

test('names stay text in CSV and HTML, and growth shows', async () => {
  const server = await ownRedis()
  await repeat(server, 50, `redis.call('set', 'old:' .. i, i)`)
  await server.call('rpush', 'queue:1', 'a')
  const before = await scan(server.url)
  for (const key of ['=1+1', '<img src="x">', 'a,"b"']) await server.call('set', key, 'x'.repeat(40_000))
  await repeat(server, 20_000, `redis.call('rpush', 'queue:1', 'message ' .. i)`)
  await server.call('del', 'old:1')
  const after = await scan(server.url, { compare: before })

  expect(after.comparison).toEqual(compareScans(before, after))
  expect(after.comparison).toMatchObject({ keysGrowth: 2, caveats: [] })
  expect(after.comparison.keys[0].key).toBe('queue:1')
  expect(after.comparison.templates.at(-1)).toMatchObject({ template: 'old:{id}', keysBefore: 50, keys: 49 })
  expect(scanToCsv(after)).toContain(`"key","'=1+1",0,"string",40000,`)
  expect(scanToCsv(after)).toContain('"a,""b"""')
  expect(scanToHtml(after)).toContain('&#60;img src=&#34;x&#34;&#62;')
  expect(scanToHtml(after)).not.toMatch(/<img|<script|https?:|NaN/)
})

test('the command prints tables, writes files, and exits 2 over a limit', async () => {
  const html = join(tempFolder(), 'report.html')
  const { code, stdout, stderr } = await heatsink(['scan', shop.url, '--html', html, '--fail-over', '1MB'])
    .result
  expect([code, stderr]).toEqual([2, expect.stringMatching(/^over the limit: page:home/)])
  expect(stdout).toMatch(/cart:all +hash +~[\d.]+ KB +6,000 +none +big/)
  expect(stdout).toContain(`heatsink split ${shop.url} cart:all --buckets 4`)
  expect(readFileSync(html, 'utf8')).toContain('class="map"')
})

test('the command reads standard input, and compares saved reports', async () => {
  const script = '"$0" --import tsx src/cli/main.ts scan - --json < "$1"'
  const { code, stdout } = await launch('sh', ['-c', script, process.execPath, dump]).result
  expect([code, JSON.parse(stdout).keys]).toEqual([0, SHOP_KEYS])
  const folder = tempFolder({ 'a.json': `\ufeff${stdout.replaceAll('\n', '\r\n')}`, 'b.json': '{}' })
  const saved = join(folder, 'a.json')
  expect((await heatsink(['scan', saved, '--compare', saved]).result).stdout).toMatch(/: 0 keys, 0 B/)
  await expect(scan(dump, { compare: join(folder, 'b.json') })).rejects.toThrow(/is not a report/)
})

test('Ctrl-C gives a partial report and the way to go on', async () => {
  const server = await ownRedis()
  await repeat(server, 100_000, `redis.call('set', 'k:' .. i, i)`)
  const { child, result } = heatsink(['scan', server.url], { TMPDIR: tempFolder() })
  await until(async () => (await server.commandCalls()).scan > 1)
  child.kill('SIGINT')
  const { code, stdout, stderr } = await result
  expect([code, stdout]).toEqual([130, expect.stringMatching(/^PARTIAL/)])
  const [, resume] = /--resume (\S+)/.exec(stderr)
  expect(await scan(server.url, { resume, throttle: false })).toMatchObject({ keys: 100_000, complete: true })
})
