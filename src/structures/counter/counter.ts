import { HeatsinkError } from '../../base/errors.ts'
import { defineScript } from '../../redis/script.ts'
import type { Backend } from '../shared/backend.ts'
import { Batcher } from '../shared/batcher.ts'
import { checkInteger } from '../shared/checks.ts'
import { LUA_BUCKET, StoredLayout } from '../shared/layout.ts'
import { LUA_ONCE, RECEIPT_MS } from '../shared/once.ts'

export interface CounterOptions {
  /** From 1 to 1024. By default what is stored, or one for each primary. */
  buckets?: number
}

const MAX_MERGED = 2 ** 16
/** A batch of such amounts still has an exact sum. A larger amount is sent alone. */
const MAX_MERGED_AMOUNT = 2 ** 36

// Receipts are kept in the bucket, since a script on one key keeps running while its slot moves. Each new
// receipt pays for a look at several old ones.
const INCREMENT = defineScript(`${LUA_BUCKET}${LUA_ONCE}
local result, added = once(KEYS[1], ARGV[2], function()
  local sum = redis.pcall('HINCRBY', KEYS[1], 'value', ARGV[3])
  if type(sum) ~= 'table' then return 1 end
  if not string.find(sum.err, 'overflow') then return sum end
  return refuse('OUT_OF_RANGE', 'The increment would take a bucket of the counter beyond 64 bits; use a larger unit')
end)
if added then
  local page = redis.call('HSCAN', KEYS[1], redis.call('HGET', KEYS[1], 'sweep') or 0, 'MATCH', 'r:*', 'COUNT', 16)
  local oldest = redis.call('TIME')[1] - ${RECEIPT_MS / 1000}
  for at = 1, #page[2], 2 do
    local _, written = cmsgpack.unpack(page[2][at + 1])
    if written < oldest then redis.call('HDEL', KEYS[1], page[2][at]) end
  end
  redis.call('HSET', KEYS[1], 'sweep', page[1])
end
return result`)

const READ = defineScript(`${LUA_BUCKET}
return redis.call('HGET', KEYS[1], 'value') or '0'`)

/** A number that many callers change at once. It is spread over buckets, and summed when it is read. */
export class Counter {
  readonly #backend: Backend
  readonly #layout: StoredLayout
  readonly #increments: Batcher<number, void>
  #turn: number

  /** @internal Use `sink.counter`. */
  constructor(backend: Backend, name: string, buckets: number | undefined) {
    this.#backend = backend
    this.#layout = new StoredLayout(backend, {
      type: 'counter',
      name,
      buckets,
      defaultBuckets: (nodes) => nodes,
    })
    this.#turn = Math.floor(backend.engine.random() * 2 ** 20)
    this.#increments = new Batcher<number, void>(backend, MAX_MERGED, async (amounts) => {
      await this.#store(amounts.reduce((sum, amount) => sum + amount))
      return []
    })
  }

  /** Resolves once Redis holds the increment. It does not give the total, which no one bucket knows. */
  increment(by = 1): Promise<void> {
    if (Number.isInteger(by) && Math.abs(by) <= MAX_MERGED_AMOUNT) return this.#increments.add(by)
    return this.#backend.accept(() => this.#store(checkInteger(by, 'The amount of an increment')))
  }

  async decrement(by = 1): Promise<void> {
    return this.increment(-checkInteger(by, 'The amount of a decrement'))
  }

  /** The total, or 0 for a counter that was never incremented. */
  async get(): Promise<number> {
    const total = Number(await this.getBigInt())
    if (Number.isSafeInteger(total)) return total
    throw new HeatsinkError('OUT_OF_RANGE', 'The total is too large to be exact as a number; use getBigInt()')
  }

  getBigInt(): Promise<bigint> {
    return this.#backend.accept(async () => {
      this.#increments.flush()
      const values = await this.#layout.read(({ id, keys }) =>
        Promise.all(keys.map((key) => this.#backend.eval(READ, [key], [id], true))),
      )
      return (values ?? []).reduce((sum: bigint, value) => sum + BigInt(String(value)), 0n)
    })
  }

  /** Removes every key of the counter. The next increment starts it again from 0. */
  delete(): Promise<void> {
    return this.#backend.accept(() => {
      this.#increments.flush()
      return this.#layout.delete()
    })
  }

  async #store(amount: number): Promise<void> {
    await this.#layout.write(({ id, keys }) => {
      const key = keys[this.#turn++ % keys.length] as string
      return this.#backend.tickets.use((ticket) =>
        this.#backend.eval(INCREMENT, [key], [id, ticket, String(amount)]),
      )
    })
  }
}
