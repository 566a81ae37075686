import { isDeepStrictEqual } from 'node:util'
import type { PrivateServer } from '../../src/demo/servers/server.ts'
import { sideKey } from '../../src/loader/side-keys.ts'
import { sumOf } from '../../src/structures/shared/groups.ts'
import type { Loss } from '../history.ts'
import { ALL_REGISTERS, FIELD, isRecord, tallyKey } from '../keys.ts'
import { bucketGlob, ledgerOf } from './buckets.ts'
import { hashesOf, type Shard } from './nodes.ts'

/** What one node holds of the load's data. */
interface Holdings {
  /** Registers and the tally. */
  numbers: Map<string, number>
  rows: Map<string, { version?: number; loader?: string }>
  counter: number
  stock: Map<string, Record<string, string>>
}

async function holdingsOf(node: PrivateServer, round: number, rows: string[]): Promise<Holdings> {
  await node.call('readonly')
  const held = new Set(await node.call<string[]>('keys', '*'))
  const numbers: Holdings['numbers'] = new Map()
  for (const key of [...ALL_REGISTERS, tallyKey(round)].filter((name) => held.has(name)))
    numbers.set(key, Number(await (isRecord(key) ? node.call('hget', key, FIELD) : node.call('get', key))))

  const leases = await hashesOf(node, 'heatsink:lease:*')
  const cached: Holdings['rows'] = new Map()
  for (const key of rows) {
    const text = held.has(key) ? await node.call<string | null>('get', key) : null
    const lease = leases.get(sideKey('lease', key))
    cached.set(key, {
      version: text ? JSON.parse(text).version : undefined,
      loader: lease?.seen && lease.owner,
    })
  }
  const counters = await hashesOf(node, bucketGlob('counter', round))
  const counter = sumOf([...counters.values()], ({ value }) => Number(value ?? 0))
  return { numbers, rows: cached, counter, stock: await hashesOf(node, bucketGlob('stock', round)) }
}

/** Compares a primary that takes no more writes with the replica that is about to replace it. */
export async function lossOf(
  shard: Shard,
  rows: string[],
  round: number,
): Promise<Omit<Loss, 'at' | 'cutAt'>> {
  const had = await holdingsOf(shard.primary, round, rows)
  const has = await holdingsOf(shard.replica, round, rows)
  const missing = (key: string): number => (had.numbers.get(key) ?? 0) - (has.numbers.get(key) ?? 0)
  const registers = ALL_REGISTERS.filter((key) => missing(key) > 0)
  const kept = Object.fromEntries(registers.map((key) => [key, has.numbers.get(key) ?? 0]))
  for (const [key, row] of has.rows) {
    // Only a value, or the lease of a load that may yet store one, can bring an old row back.
    if ((row.version ?? row.loader) !== undefined && !isDeepStrictEqual(row, had.rows.get(key)))
      kept[key] = row.version ?? 0
  }
  const [before, after] = [ledgerOf(had.stock.values()), ledgerOf(has.stock.values())]
  return {
    type: 'loss',
    round,
    kept,
    writes: sumOf(registers, missing),
    units: { counter: had.counter - has.counter, tally: missing(tallyKey(round)) },
    orders: Object.keys(before).filter((id) => !isDeepStrictEqual(before[id], after[id])),
    forgottenUnits: sentBy(had) - sentBy(has),
    stockDiffered: !isDeepStrictEqual(had.stock, has.stock),
  }
}

function sentBy({ stock }: Holdings): number {
  const fields = [...stock.values()].flatMap((bucket) => Object.entries(bucket))
  return sumOf(fields, ([field, units]) => (field.startsWith('out:') ? Number(units) : 0))
}
