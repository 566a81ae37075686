// Reads every dump in a folder and compares it with the folder's expected.json, which lists keys by file name.
// A dump that is not listed there must have a valid checksum. Usage: tsx scripts/check-dumps.ts <folder>
import assert from 'node:assert/strict'
import { createReadStream, readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { type RdbKey, readRdb } from '../src/inspect/rdb/read.ts'

type Expected = Pick<RdbKey, 'db' | 'key' | 'type'> & { elements?: number }

const folder = process.argv[2] ?? assert.fail('Name the folder that holds the dumps.')
const expected: Record<string, Expected[]> = JSON.parse(readFileSync(join(folder, 'expected.json'), 'utf8'))
const files = new Set([
  ...Object.keys(expected),
  ...readdirSync(folder).filter((name) => name.endsWith('.rdb')),
])

// Strings are listed without their length.
const lines = (keys: Expected[]) =>
  keys
    .map(({ db, key, type, elements }) => `${db} ${key} ${type} ${type === 'string' ? '' : elements}`)
    .sort()

let passed = 0
for (const file of files) {
  try {
    const keys: RdbKey[] = []
    const { verified } = await readRdb(createReadStream(join(folder, file)), (key) => keys.push(key))
    const listed = expected[file]
    if (listed) assert.deepEqual(lines(keys), lines(listed))
    else assert.ok(verified, 'It has no checksum.')
    passed++
  } catch (error) {
    console.error(`${file}: ${(error as Error).message}`)
    process.exitCode = 1
  }
}
console.log(`${passed} of ${files.size} dumps were read as expected.`)
