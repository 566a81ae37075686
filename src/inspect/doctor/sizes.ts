import type { Key } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import type { RedisNode } from '../connect/connect.ts'
import { type NodeScanOptions, scanNode } from '../scan/scan-node.ts'
import { Sizer } from '../scan/sizer.ts'
import { idOf } from '../top/heat.ts'
import { keysByDb } from '../top/lfu.ts'
import { type KeySize, type NodeEvidence, sum } from './evidence.ts'

/** Of each sort: hot, read whole, and slow. */
const MAX_SUSPECTS = 64
const MAX_DBS = 16
const HEAVIEST_SLOTS = 3

function keep(evidence: NodeEvidence, found: KeySize[]): void {
  const sizes = new Map(evidence.sizes.map((size) => [idOf(size), size]))
  for (const { key, db, type, elements, bytes } of found) {
    const id = idOf({ key, db })
    sizes.set(id, { key, db, type, bytes, elements: elements ?? sizes.get(id)?.elements })
  }
  evidence.sizes = [...sizes.values()]
}

function checkDenied(denied: Iterable<string>): void {
  const names = [...denied].join(', ').toUpperCase()
  if (names) throw new Error(`the server denies ${names}, so sizes are missing or guessed`)
}

/** Sizes the keys that were hot or slow. SLOWLOG does not tell the db, so its keys are sought in each. */
export async function sizeSuspects(node: RedisNode, evidence: NodeEvidence): Promise<void> {
  const { heat, slowlog = [], after } = evidence
  const hot = heat?.keys ?? []
  const suspects: { key: Key; db?: number }[] = [
    hot,
    hot.filter(({ wholeReads }) => wholeReads > 0),
    [...new Set(slowlog.flatMap(({ keys }) => keys.slice(0, 4)))].map((key) => ({ key })),
  ].flatMap((keys) => keys.slice(0, MAX_SUSPECTS))
  if (suspects.length === 0) return
  const filled = after ? [...keysByDb(after).keys()] : [(await node.connection()).options.db ?? 0]
  const dbs = new Set([...suspects.flatMap(({ db }) => db ?? []), ...filled])
  const sizer = await Sizer.open(node)
  try {
    for (const db of [...dbs].slice(0, MAX_DBS)) {
      const keys = suspects.filter((suspect) => (suspect.db ?? db) === db).map(({ key }) => key)
      keep(evidence, await sizer.size([...new Set(keys)], db))
    }
  } finally {
    sizer.close()
  }
  checkDenied(sizer.denied)
}

/** Scans for a few seconds, for the biggest keys and the heaviest slots. */
export async function sampleSizes(node: RedisNode, evidence: NodeEvidence, options: NodeScanOptions) {
  const scan = await scanNode(node, options)
  const { biggest, census, complete } = scan
  keep(evidence, [...biggest, ...scan.longest])
  const total = sum([...keysByDb(evidence.after ?? {}).values()])
  evidence.scanned = complete ? 1 : total ? Math.min(census.keys / total, 0.99) : 0
  const slots = census.slots.list().slice(0, HEAVIEST_SLOTS)
  const redis = await node.connection()
  evidence.slots = await Promise.all(
    slots.map(async ([slot, seen]) => {
      const counted = complete
        ? 0
        : Number(await redis.call('cluster', 'countkeysinslot', slot).catch(() => 0))
      const keys = Math.max(counted, seen.keys)
      // The keys that the scan missed are taken to be like the ordinary ones that it met.
      const outliers = sum(biggest.filter(({ key }) => slotOf(key) === slot).map(({ bytes }) => bytes))
      return { slot, keys, bytes: seen.bytes + ((keys - seen.keys) * (seen.bytes - outliers)) / seen.keys }
    }),
  )
  checkDenied(scan.denied)
}
