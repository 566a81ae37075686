import { join } from 'node:path'
import { Readable } from 'node:stream'
import { list } from '@ioredis/commands'
import fc from 'fast-check'
import { describe, expect, test } from 'vitest'
import { top } from '../../src/inspect/index.ts'
import { MAX_LINE_BYTES, type MonitorCommand, MonitorReader } from '../../src/inspect/top/monitor-reader.ts'
import { tempFolder } from '../support/folders.ts'

const NAMED = { 7: '\\a', 8: '\\b', 9: '\\t', 10: '\\n', 13: '\\r', 34: '\\"', 92: '\\\\' }
const printByte = (byte: number) =>
  NAMED[byte] ??
  (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : `\\x${byte.toString(16).padStart(2, '0')}`)
const line = (second: number, ...words: (string | Uint8Array)[]) =>
  `${1_700_000_000 + second}.000000 [0 127.0.0.1:50000] ${words.map((word) => `"${[...Buffer.from(word)].map(printByte).join('')}"`).join(' ')}\n`

const LOG = [
  'OK\n',
  line(0, 'GET', 'product:1'),
  line(0, 'get', 'product:1'),
  line(1, 'set', 'product:1', 'secret "quoted" \\'),
  line(1, 'mget', 'product:1', 'product:2'),
  line(1, 'auth', 'secret'),
  line(1, 'own.command', 'secret'),
  line(1, 'eval', 'secret', '1', 'lock:1'),
  '1700000001.000000 [0 lua] "del" "lock:1"\n',
  '1700000001.500000 [3 [::1]:6000] "JSON.GET" "product:1" "$.secret"\n',
  line(2, 'get', Buffer.from([0x62, 0xff, 0x0a])),
].join('')

const topOf = (text: string | Buffer) => top(Readable.from([text]))

function read(...chunks: Buffer[]) {
  const commands: MonitorCommand[] = []
  const reader = new MonitorReader((command) => commands.push(command))
  for (const chunk of chunks) reader.write(chunk)
  reader.end()
  return { commands, unreadable: reader.unreadable }
}

describe('the MONITOR reader', () => {
  test('gives back any bytes, wherever the input is split', () => {
    const property = fc.property(fc.array(fc.uint8Array(), { maxLength: 4 }), fc.nat(), (args, cut) => {
      const bytes = Buffer.from(line(0, 'SET', ...args))
      const { commands } = read(bytes.subarray(0, cut % bytes.length), bytes.subarray(cut % bytes.length))
      expect(commands.map((command) => command.args.map((arg) => Buffer.from(arg)))).toEqual([
        args.map((arg) => Buffer.from(arg)),
      ])
    })
    fc.assert(property, { seed: 1, numRuns: 300 })
  })

  test('keeps the key of a line that is too long to hold, and the next line', () => {
    const { commands, unreadable } = read(
      Buffer.from(line(0, 'set', 'a', 'x'.repeat(2 * MAX_LINE_BYTES)) + line(0, 'get', 'b')),
    )
    expect(commands.map(({ args }) => args)).toEqual([['a'], ['b']])
    expect(unreadable).toBe(0)
  })

  test('seeded mutations of a log give a sound report or a clear error, and spare the other lines', async () => {
    const edit = fc.record({
      at: fc.nat(LOG.length),
      remove: fc.nat(12),
      insert: fc.oneof(
        fc.uint8Array({ maxLength: 4 }).map((bytes) => Buffer.from(bytes).toString('latin1')),
        fc.constantFrom(
          '"',
          '\\',
          '\\x',
          '\n',
          '" "',
          '] ',
          '99999999999',
          '-1',
          'zunionstore',
          'sort',
          'xread',
        ),
      ),
    })
    const property = fc.asyncProperty(fc.array(edit, { maxLength: 8 }), async (edits) => {
      const mutated = edits.reduce(
        (log, { at, remove, insert }) => log.slice(0, at) + insert + log.slice(at + remove),
        LOG,
      )
      const report = await topOf(Buffer.from(`${mutated}\n${line(1, 'get', 'intact')}`, 'latin1'))
      expect(report.hotKeys.map(({ key }) => key)).toContain('intact')
      for (const { share, perSec } of [...report.hotKeys, ...report.templates]) {
        expect(share > 0 && share <= 1 && perSec > 0 && Number.isFinite(perSec)).toBe(true)
      }
    })
    await fc.assert(property, { seed: 2, numRuns: 1000 })
  })

  test('any command with any arguments is counted without an error', async () => {
    const words = fc.array(
      fc.constantFrom('a', '', '0', '2', '-1', '1e9', 'STREAMS', 'STORE', 'KEYS', 'BY', '\xff'),
    )
    for (const args of fc.sample(words, { seed: 3, numRuns: 30 })) {
      expect((await topOf(list.map((name) => line(0, name, ...args)).join(''))).complete).toBe(true)
    }
  })
})

describe('top on a saved log', () => {
  test('tells reads from writes and dbs apart, and shows no value', async () => {
    const report = await top(join(tempFolder({ log: LOG }), 'log'))
    expect(report).toMatchObject({ source: 'log', seconds: 2, complete: true })
    expect(
      report.hotKeys.map(({ key, db, readsPerSec, writesPerSec }) => [key, db, readsPerSec, writesPerSec]),
    ).toEqual([
      ['product:1', 0, 1.5, 0.5],
      ['product:2', 0, 0.5, 0],
      ['lock:1', 0, 0, 0.5],
      ['product:1', 3, 0.5, 0],
      ['"b\\xff\\x0a"', 0, 0.5, 0],
    ])
    expect(report.templates[0]).toMatchObject({ template: 'product:{id}', readsPerSec: 2.5, share: 0.75 })
    expect(JSON.stringify(report)).not.toContain('secret')
  })

  test.each([
    ['CRLF', LOG.replaceAll('\n', '\r\n')],
    ['a BOM', `\ufeff${LOG}`],
    ['blank lines and trailing spaces', LOG.replaceAll('\n', '  \n\n')],
    ['no last line end', LOG.trimEnd()],
    ['the form on the wire', LOG.replace(/^(?=.)/gm, '+')],
  ])('reads the same with %s', async (_, text) => {
    expect(await topOf(text)).toEqual(await topOf(LOG))
  })

  test('says which lines it could not read', async () => {
    const report = await topOf(`${LOG}1700000002.000000 [0 127.0.0.1:50000] "get" "cut sho`)
    expect(report).toMatchObject({ complete: false, notes: [expect.stringContaining('from line 12')] })
  })

  test('finds a hot key among more keys than it can hold', async () => {
    const lines = Array.from(
      { length: 60_000 },
      (_, index) => `1.0 [0 lua] "get" "k:${index % 20 ? index : 'hot'}"\n`,
    )
    const { hotKeys, templates } = await topOf(lines.join(''))
    expect(hotKeys[0]).toMatchObject({ key: 'k:hot', perSec: 3000 })
    expect(templates[0]).toMatchObject({ template: 'k:{id}', perSec: 57_000 })
  })

  test('refuses what is no log, and options that it does not know', async () => {
    await expect(topOf(Buffer.from(LOG, 'utf16le'))).rejects.toThrow(/as UTF-8/)
    await expect(top('user:secret@host')).rejects.toThrow(/^Cannot read the file \(ENOENT\)/)
    await expect(top('log', { durtion: '1s' } as any)).rejects.toThrow(/did you mean "duration"/)
    await expect(top('log', { top: 0 })).rejects.toMatchObject({ code: 'INVALID_ARGUMENT' })
  })
})
