import { Cluster } from 'ioredis'
import { noop } from '../../src/base/noop.ts'
import { attach } from '../../src/index.ts'
import type { Findings } from '../check/findings.ts'
import { type Audit, now } from '../history.ts'
import { isWorkloadKey, roundName, tallyKey } from '../keys.ts'
import { bucketGlob, ledgerOf } from './buckets.ts'
import { hashesOf, type Nodes, shardsOf } from './nodes.ts'

/** Counters, stocks and their layout records are all that Heatsink may keep for ever. */
const STORED = /^heatsink:(layout|\{[^}]*\}):(counter|stock):/

/**
 * Each fault gets a counter and a stock of its own. So calls of unknown outcome do not pile up into a margin
 * that would hide a mistake, and the stock sells out many times in a run.
 */
export class Rounds {
  private readonly cluster: Nodes
  private readonly added = new Map<number, number>()

  constructor(cluster: Nodes) {
    this.cluster = cluster
  }

  open(round: number, units: number): Promise<void> {
    this.added.set(round, units)
    return this.withSink(async (sink) => {
      await sink.counter(roundName(round)).increment(0)
      await sink.stock(roundName(round), { buckets: 6 }).add(units)
    })
  }

  /** Reads the results of a round that has no call under way, and removes it. */
  close(round: number): Promise<Audit> {
    const added = this.added.get(round) as number
    this.added.delete(round)
    return this.withSink(async (sink, redis) => {
      const [counter, stock] = [sink.counter(roundName(round)), sink.stock(roundName(round))]
      const totals = { counter: await counter.get(), tally: Number(await redis.get(tallyKey(round))) }
      const shards = await shardsOf(this.cluster)
      const buckets = await Promise.all(
        shards.map(({ primary }) => hashesOf(primary, bucketGlob('stock', round))),
      )
      const ledger = ledgerOf(buckets.flatMap((ofNode) => [...ofNode.values()]))
      const reported = await stock.totals()
      const soldTheRest = reported.remaining === 0 || (await stock.take('the rest', reported.remaining))
      const soldMore = soldTheRest && (await stock.take('one more'))
      await Promise.all([counter.delete(), stock.delete(), redis.del(tallyKey(round))])
      return {
        type: 'audit',
        at: now(),
        round,
        totals,
        stock: { added, ledger, reported, soldTheRest, soldMore },
      }
    })
  }

  /** Every key is the load's, or is named as Heatsink's and either expires or is a stored structure. */
  async checkKeys(findings: Findings): Promise<void> {
    for (const { primary } of await shardsOf(this.cluster)) {
      for (const key of await primary.call<string[]>('keys', '*')) {
        if (isWorkloadKey(key) || (STORED.test(key) && this.added.size > 0)) continue
        if (!key.startsWith('heatsink:') || (await primary.call('pttl', key)) === -1)
          findings.add('stray-key', now(), `${key} is not the application's, and nothing will remove it`)
      }
    }
  }

  /** A new client each time, which no fault has touched. */
  private async withSink<T>(
    task: (sink: ReturnType<typeof attach>, redis: Cluster) => Promise<T>,
  ): Promise<T> {
    const redis = new Cluster(this.cluster.seeds).on('error', noop)
    const sink = attach(redis)
    try {
      return await task(sink, redis)
    } finally {
      await sink.close()
      redis.disconnect()
    }
  }
}
