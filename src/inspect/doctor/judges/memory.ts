import { plural, printSize } from '../../../base/print.ts'
import { slotOf } from '../../../redis/slots.ts'
import { keysByDb } from '../../top/lfu.ts'
import { figureOf, growth, median, type NodeEvidence, partGrowth, rateOf, sum } from '../evidence.ts'
import { type Judge, RANK } from '../finding.ts'
import { count, heatsink, percent } from '../words.ts'
import { isBigAtRest } from './size.ts'

const MB = 1024 * 1024
const SKEW = { times: 2, bytes: 16 * MB }
const HEAVY_SLOT = { share: 0.25, bytes: 16 * MB, anyShare: 1024 * MB }
const HIT_RATE = { lookups: 200, earlier: 1000, drop: 0.25, timesUsualMisses: 2 }
const EXPIRY = { perSecond: 500, shareOfKeys: 0.02, timesUsual: 5 }

/** Buffers and the backlog are left out, since they say nothing of where the keys are. */
const dataBytes = ({ after }: NodeEvidence) => figureOf(after, 'used_memory_dataset')

const bigBytes = (node: NodeEvidence, slot?: number) =>
  sum(
    node.sizes
      .filter((size) => isBigAtRest(size) && (slot === undefined || slotOf(size.key) === slot))
      .map(({ bytes }) => bytes),
  )

export const memorySkew: Judge = (node, all) => {
  const others = all.nodes.filter((other) => other !== node && other.role === 'primary' && other.after)
  const [own, usual] = [dataBytes(node), median(others.map(dataBytes))]
  const skewed = own >= SKEW.times * usual && own - usual >= SKEW.bytes
  if (node.role !== 'primary' || others.length === 0 || !skewed) return []
  const explained = bigBytes(node) >= (own - usual) / 2
  return [
    {
      kind: 'memory-skew',
      rank: explained ? RANK.explainedSkew : RANK.skew,
      summary: 'One primary holds far more data than the others',
      evidence: [
        `It holds ${printSize(own)}, and the median of the others is ${printSize(usual)}.`,
        explained && `Big keys account for about ${printSize(bigBytes(node))} of that.`,
      ],
      remedy:
        'Find the templates and slots that fill it. Split big keys and wide hash tags, and then move slots:',
      command: heatsink('scan', all.url),
      avoid: 'Do not add nodes and rebalance by slot count: that evens out slots, not bytes.',
    },
  ]
}

export const heavySlot: Judge = (node, all) =>
  (all.cluster ? (node.slots ?? []) : [])
    .filter(({ bytes }) => bytes >= HEAVY_SLOT.bytes)
    .filter(
      ({ bytes }) => bytes >= Math.min(HEAVY_SLOT.share * dataBytes(node) || Infinity, HEAVY_SLOT.anyShare),
    )
    .map(({ slot, keys, bytes }) => ({
      kind: 'heavy-slot',
      rank: bigBytes(node, slot) >= bytes / 2 ? RANK.explainedSkew + 1 : RANK.heavySlot,
      summary: `Slot ${slot} is too heavy to migrate safely`,
      slot,
      evidence: [
        `It holds about ${printSize(bytes)} in ${plural(keys, 'key')}.`,
        dataBytes(node) > 0 && `That is ${percent(bytes / dataBytes(node))} of the node's data.`,
      ],
      remedy:
        'Give its keys a finer hash tag, or split its big keys, before any resharding. To see what it holds:',
      command: heatsink('scan', all.url),
      avoid:
        'Do not migrate it under load: MIGRATE blocks both nodes for each big key, and the skew only moves.',
    }))

export const memoryFull: Judge = (node, all) => {
  const refused = partGrowth(node, 'errorstat_OOM', 'count')
  if (!(refused > 0)) return []
  const [used, most] = ['used_memory', 'maxmemory'].map((field) => printSize(figureOf(node.after, field)))
  return [
    {
      kind: 'memory-full',
      rank: RANK.refusing,
      summary: 'The node is out of memory and refuses writes',
      evidence: [
        `${count(refused)} commands got OOM.`,
        `It uses ${used} of ${most}, under the policy ${node.after?.maxmemory_policy}.`,
      ],
      remedy: 'Raise maxmemory if the host has room, and find the big keys and the keys with no TTL:',
      command: heatsink('scan', all.url),
      avoid: 'Do not switch to an allkeys policy unless every key can be rebuilt: it deletes data.',
    },
  ]
}

/** The hit rate while the doctor watched, and over the server's life before that. */
export function hitRates(node: NodeEvidence): { now: number; earlier: number } {
  const rate = (hits: number, misses: number, least: number) =>
    hits + misses >= least ? hits / (hits + misses) : Number.NaN
  const [hits, misses] = ['keyspace_hits', 'keyspace_misses'] as const
  return {
    now: rate(growth(node, hits), growth(node, misses), HIT_RATE.lookups),
    earlier: rate(figureOf(node.before, hits), figureOf(node.before, misses), HIT_RATE.earlier),
  }
}

/** Per second, over the server's life before the doctor watched. */
function usualRate({ before }: NodeEvidence, field: string): number {
  return figureOf(before, field) / Math.max(figureOf(before, 'uptime_in_seconds'), 1)
}

function hitRateLine(node: NodeEvidence): string | undefined {
  const { now, earlier } = hitRates(node)
  const misses = rateOf(node, 'keyspace_misses')
  // The rate also falls when hits move to the applications' memory, which sends nothing more to the database.
  const missesRose = misses >= HIT_RATE.timesUsualMisses * usualRate(node, 'keyspace_misses')
  if (!(earlier - now >= HIT_RATE.drop && missesRose)) return undefined
  return `The hit rate is ${percent(now)}, down from ${percent(earlier)}: ${count(misses)} misses a second.`
}

const NO_FLUSH = 'Do not restart or flush Redis, or add nodes: each sends more misses to the database.'

export const fallingHitRate: Judge = (node, all) => {
  const line = hitRateLine(node)
  if (!line) return []
  const evicted = rateOf(node, 'evicted_keys')
  return [
    {
      kind: 'falling-hit-rate',
      rank: RANK.hitRate,
      summary: `The hit rate has fallen${evicted > 0 ? ', and keys are being evicted' : ''}`,
      evidence: [line, evicted > 0 && `${count(evicted)} keys a second are evicted for memory.`],
      remedy:
        evicted > 0
          ? 'Raise maxmemory if the host has room, and find what has grown:'
          : 'Shield the database: sink.fetch loads each key once. Look for a new key format or ids that do not exist:',
      command: heatsink(evicted > 0 ? 'scan' : 'top', all.url),
      avoid: NO_FLUSH,
    },
  ]
}

export const massExpiry: Judge = (node, all) => {
  const [expired, rate] = [growth(node, 'expired_keys'), rateOf(node, 'expired_keys')]
  const [before = 0, after = 0] = [node.before, node.after].map((info) =>
    sum([...keysByDb(info ?? {}).values()]),
  )
  const usual = usualRate(node, 'expired_keys')
  // Short TTLs in a steady state expire many keys too, but at the usual rate, and as many are written.
  const unusual = before - after >= expired / 2 || (rate >= EXPIRY.timesUsual * usual && after < 1.2 * before)
  if (!(rate >= EXPIRY.perSecond && expired >= EXPIRY.shareOfKeys * before && unusual)) return []
  return [
    {
      kind: 'mass-expiry',
      rank: RANK.massExpiry,
      summary: 'Many keys are expiring at once',
      evidence: [
        `${count(rate)} keys a second expired, against ${count(usual)} over the server's life.`,
        `The node went from ${count(before)} keys to ${count(after)}.`,
        hitRateLine(node),
      ],
      remedy:
        'Add a random part to these TTLs, and reload through sink.fetch. To see the next bunches coming:',
      command: heatsink('scan', all.url),
      avoid: `${NO_FLUSH} Do not reload everything with one TTL: it will expire together again.`,
    },
  ]
}
