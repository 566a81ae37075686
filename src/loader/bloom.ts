import { createHash, randomUUID } from 'node:crypto'
import * as z from 'zod/mini'
import { HeatsinkError } from '../base/errors.ts'
import { noop } from '../base/noop.ts'
import type { Engine } from '../engine/engine.ts'
import { count, parsed, section } from '../policy/fields.ts'
import { parsePercent } from '../policy/units.ts'
import { type Argument, toKey } from '../redis/key.ts'
import { defineScript, type Script } from '../redis/script.ts'
import { inChunks, invalid, isList, parseOptions } from './arguments.ts'
import { sideKey } from './side-keys.ts'
import type { BloomId, BloomOptions } from './types.ts'

/**
 * A Bloom filter (Bloom, 1970) in one Redis string: a header with its size, then its bits. Being one key, it is
 * there in full or not at all, and only a finished rebuild creates it. While it is absent every id passes. An
 * id's bits are h1 + i * h2 (Kirsch and Mitzenmacher, 2006), worked out in Redis from the stored size, so
 * processes with different options agree.
 */

const HEADER_BYTES = 64
const IDS_PER_SCRIPT = 250
/** A rebuild whose source gives nothing for this long is dropped. */
const REBUILD_IDLE_MS = 600_000
const MAX_BITS = 2 ** 32 - 8 * HEADER_BYTES

/** KEYS: the filter and the one being built. ARGV: a token, then two hashes for each id. */
const SHARED = `
local function header(key)
  return redis.call('GETRANGE', key, 0, ${HEADER_BYTES - 1}):match('^1 (%d+) (%d+) (%S+)')
end
local function bit(at, i, bits)
  return string.format('%.0f', ${8 * HEADER_BYTES} + (ARGV[at] + i * ARGV[at + 1]) % bits)
end
local function add(key)
  local bits, hashes = header(key)
  if not bits then return end
  for at = 2, #ARGV, 2 do
    for i = 0, hashes - 1 do redis.call('SETBIT', key, bit(at, i, bits), 1) end
  end
end
local function owns(key) return select(3, header(key)) == ARGV[1] end`

const ADD = defineScript(`${SHARED} add(KEYS[1]) add(KEYS[2])`)

const CHECK = defineScript(`${SHARED}
local bits, hashes = header(KEYS[1])
for i = 0, (hashes or 0) - 1 do
  if redis.call('GETBIT', KEYS[1], bit(2, i, bits)) == 0 then return 0 end
end
return 1`)

/** ARGV: token, bits, hashes. */
const BEGIN = defineScript(`${SHARED}
if owns(KEYS[2]) then return 1 end
redis.call('SET', KEYS[2], '1 ' .. ARGV[2] .. ' ' .. ARGV[3] .. ' ' .. ARGV[1] .. ' ', 'PX', ${REBUILD_IDLE_MS})
redis.call('SETBIT', KEYS[2], string.format('%.0f', ${8 * HEADER_BYTES - 1} + ARGV[2]), 0)
return 1`)

const FILL = defineScript(`${SHARED}
if not owns(KEYS[2]) then return 0 end
add(KEYS[2])
return redis.call('PEXPIRE', KEYS[2], ${REBUILD_IDLE_MS})`)

const FINISH = defineScript(`${SHARED}
if owns(KEYS[2]) then
  redis.call('RENAME', KEYS[2], KEYS[1])
  redis.call('PERSIST', KEYS[1])
end
return owns(KEYS[1]) and 1 or 0`)

const ABANDON = defineScript(`${SHARED} if owns(KEYS[2]) then redis.call('UNLINK', KEYS[2]) end`)
const IS_BUILT = defineScript(`${SHARED} return header(KEYS[1]) and 1 or 0`)

const schema = section({
  capacity: count(1, 100_000_000),
  errorRate: z.optional(
    parsed('a percentage from 0.0001% to 50%, such as "1%"', (value) => {
      const rate = parsePercent(value) ?? 0
      return rate >= 0.99e-6 && rate <= 0.5 ? rate : undefined
    }),
  ),
  idOf: z.optional(
    parsed('a function from a key to its id', (value) =>
      typeof value === 'function' ? (value as BloomOptions['idOf']) : undefined,
    ),
  ),
})

type Ids = Iterable<BloomId> | AsyncIterable<BloomId>

/** Knows which ids exist. It may pass one that does not, and never turns away one that it was given. */
export class BloomFilter {
  readonly #engine: Engine
  readonly #keys: Argument[]
  readonly #bits: number
  readonly #hashes: number
  readonly #idOf: (key: string) => BloomId

  /** @internal Use `sink.bloom`. */
  constructor(engine: Engine, name: string, options: BloomOptions) {
    const { capacity, errorRate = 0.01, idOf = String } = parseOptions(schema, options, 'bloom')
    const key = engine.link.keyPrefix + toKey(name)
    this.#engine = engine
    this.#keys = [sideKey('bloom', key), sideKey('bloom-next', key)]
    this.#bits = Math.min(Math.ceil((-capacity * Math.log(errorRate)) / Math.LN2 ** 2), MAX_BITS)
    this.#hashes = Math.max(Math.round(-Math.log2(errorRate)), 1)
    this.#idOf = idOf
  }

  /** Call once a row is committed, and before its id is given out. */
  async add(ids: BloomId | Ids): Promise<void> {
    if (!isList(ids)) await this.#run(ADD, ['', ...hashesOf(ids)])
    else {
      for await (const chunk of inChunks(ids, IDS_PER_SCRIPT))
        await this.#run(ADD, ['', ...chunk.flatMap(hashesOf)])
    }
  }

  /** False only for an id that was in no rebuild's source and has not been added since. */
  async mightContain(id: BloomId): Promise<boolean> {
    return this.#run(CHECK, ['', ...hashesOf(id)], true)
  }

  /** False before the first rebuild and after an eviction, when every id passes. */
  isBuilt(): Promise<boolean> {
    return this.#run(IS_BUILT, [], true)
  }

  /**
   * Replaces the filter with one of the ids that `source` gives, and resolves with their number. It is a
   * function so that the database is read only once adds also reach the new filter.
   */
  async rebuild(source: () => Ids | PromiseLike<Ids>): Promise<number> {
    const usage = 'rebuild() takes a function that returns every id: rebuild(() => db.allIds())'
    if (typeof source !== 'function') throw invalid(usage)
    const token = randomUUID()
    const step = async (script: Script, args: string[]): Promise<void> => {
      if (await this.#run(script, [token, ...args])) return
      const message =
        'Another rebuild took over, or Redis evicted this one; the filter is as it was. Try again'
      throw new HeatsinkError('BUSY', message)
    }
    let total = 0
    try {
      await step(BEGIN, [String(this.#bits), String(this.#hashes)])
      const ids = await source()
      if (!isList(ids)) throw invalid(usage)
      for await (const chunk of inChunks(ids as Ids, IDS_PER_SCRIPT)) {
        await step(FILL, chunk.flatMap(hashesOf))
        total += chunk.length
      }
      await step(FINISH, [])
      return total
    } catch (error) {
      this.#run(ABANDON, [token]).catch(noop)
      throw error
    }
  }

  /** @internal */
  admits(key: string): Promise<boolean> {
    return this.mightContain(this.#idOf(key))
  }

  async #run(script: Script, args: string[], readOnly = false): Promise<boolean> {
    const keys = readOnly ? this.#keys.slice(0, 1) : this.#keys
    return Number(await this.#engine.commands.eval(script, keys, args, readOnly)) === 1
  }
}

/** The number 7 and the text "7" are one id. */
function hashesOf(id: unknown): string[] {
  if (typeof id !== 'string' && typeof id !== 'number' && typeof id !== 'bigint') {
    throw invalid('A Bloom filter takes ids as strings or numbers; give the id of each row, not the row')
  }
  const digest = createHash('sha1').update(String(id)).digest()
  return [String(digest.readUIntBE(0, 5)), String(digest.readUIntBE(5, 5) + 1)]
}
