import { printSize } from '../../../base/print.ts'
import { type Key, printKey } from '../../../redis/key.ts'
import { ownKeyRemedy, remediesFor } from '../../scan/remedies.ts'
import type { KeyHeat } from '../../top/heat.ts'
import { isScript } from '../../top/tally.ts'
import {
  commandCost,
  type Evidence,
  type KeySize,
  type NodeEvidence,
  type SlowEntry,
  sum,
} from '../evidence.ts'
import { type Judge, RANK, type Suspicion } from '../finding.ts'
import { heatsink, NO_MORE_NODES, nameOf, ruleFor, times } from '../words.ts'
import { isDelete } from './commands.ts'
import { coolingRemedy, heatLine, isHotKey, isWriteHot, loadLine } from './heat.ts'
import { BIG_WHEN_USED, isBigAtRest, isBigWhenUsed, sizeLine, sizeOf } from './size.ts'
import { blockingRank, rankOf, slowlogLine, totalMs, trulySlow } from './slowness.ts'

/** A big key that is moved whole this often is hot, whatever its share of the commands. */
const HOT_WHEN_BIG = { perSecond: 20, bytesPerSecond: 5 * 1024 ** 2 }
const AVOID = `Do not DEL it or read it whole: both block the node. ${NO_MORE_NODES}`

/** How often a second all of the key is sent or received. */
function wholeMoves(heat: KeyHeat | undefined, size: KeySize): number {
  if (!heat) return 0
  if (size.type !== 'string') return heat.wholeReads
  return sum(['get', 'mget', 'getex', 'set', 'setex', 'psetex'].map((name) => heat.commands.get(name) ?? 0))
}

/** The node's time that went to the key while the doctor watched, from the mean cost of each command. */
function timeSpent(node: NodeEvidence, heat: KeyHeat | undefined): number {
  const perSecond = [...(heat?.commands ?? [])].map(([name, rate]) => {
    const { calls, ms } = commandCost(node, [name])
    return calls > 0 ? (rate * ms) / calls : 0
  })
  return sum(perSecond) * node.seconds
}

function guardRemedy({ key, type, elements = 0 }: KeySize, slow: SlowEntry[], readWhole: boolean) {
  if (type === 'string') {
    const remedy =
      'Compress the value, or store its parts as fields of a hash. To refuse such writes meanwhile:'
    return { remedy, rule: ruleFor(key, `guard: { maxBytes: ${BIG_WHEN_USED.bytes / 1024}KB }`) }
  }
  const instead = slow.find(({ alternative }) => alternative)?.alternative ?? 'a scan or a narrow range'
  // A key may be big in bytes with few elements, and the guard must still catch it.
  const maxElements = Math.min(BIG_WHEN_USED.elements, elements >> 1 || BIG_WHEN_USED.elements)
  return {
    remedy: readWhole
      ? `Stop reading it whole: use ${instead}. This rule refuses such reads before they reach Redis:`
      : 'Keep whole reads and DEL away from it, until it is split or capped:',
    rule: ruleFor(key, `guard: { maxElements: ${maxElements}, unlink: true }`),
  }
}

function judgeSized(size: KeySize, slowOnNode: SlowEntry[], node: NodeEvidence, all: Evidence): Suspicion[] {
  const { key, db, bytes } = size
  const heat = node.heat?.keys.find((heat) => heat.key === key && (heat.db ?? db) === db)
  const slow = sizeOf(node, key) === size ? slowOnNode.filter(({ keys }) => keys.includes(key)) : []
  const moves = wholeMoves(heat, size)
  const traffic = heat?.bytes || moves * bytes
  // A replica holds the same keys as its primary, which is judged for their size.
  if (node.role === 'replica' && !heat && !slow.some(({ alternative }) => alternative)) return []

  const often = (heat?.bytes ? heat.bytes / bytes : moves) >= HOT_WHEN_BIG.perSecond
  const hot =
    heat !== undefined && (isHotKey(heat, node, all) || (often && traffic >= HOT_WHEN_BIG.bytesPerSecond))
  const readWhole = (heat?.wholeReads ?? 0) > 0 || slow.some(({ alternative }) => alternative)
  const spent = Math.max(timeSpent(node, heat), totalMs(slow.filter(({ current }) => current)))
  const hurts =
    hot || (moves > 0 && (spent >= 50 * node.seconds || traffic >= 4 * HOT_WHEN_BIG.bytesPerSecond))
  const logged = slow.some(({ alternative, current }) => alternative || current)
  if (!hurts && !logged && !isBigAtRest(size)) return []

  const atRest = RANK.idleBigKey + bytes / (bytes + 1e8)
  // One more than a script that spends the same time on the key: the key is the cause.
  const rank = hurts ? blockingRank(node, spent) + 1 : logged ? rankOf(node, slow) + 1 : atRest
  const cacheable = hot && heat && !isWriteHot(heat) && bytes < 8 * 1024 ** 2
  const own = ownKeyRemedy(size, all.url)
  const state = hot ? 'a big key, and hot too' : readWhole ? 'a big key that is read whole' : 'a big key'
  return [
    {
      kind: 'big-key',
      rank,
      summary: `${nameOf(key)} is ${state}`,
      key,
      db,
      hot,
      evidence: [
        sizeLine(size),
        slowlogLine(slow),
        heat && node.heat && heatLine(heat, node.heat),
        moves >= 1 && `All of it is moved ${times(moves)} a second, for up to ${printSize(traffic)}.`,
        hurts && loadLine(node),
      ],
      ...(own
        ? { remedy: own.advice, command: own.command ?? heatsink('scan', all.url) }
        : {
            ...(cacheable ? coolingRemedy(heat) : guardRemedy(size, slow, readWhole)),
            afterwards: remediesFor(size, all.url).filter(({ kind }) => kind !== 'guard'),
          }),
      avoid: AVOID,
    },
  ]
}

/** Whole-collection commands on keys that could not be sized: gone, denied, or known only by their start. */
function judgeUnsized(slowOnNode: SlowEntry[], node: NodeEvidence, all: Evidence): Suspicion[] {
  const groups = new Map<Key, SlowEntry[]>()
  for (const entry of slowOnNode) {
    const name = entry.keys[0] ?? entry.cutKeys[0]
    if (name === undefined || !entry.alternative || entry.keys.some((key) => sizeOf(node, key))) continue
    groups.set(name, [...(groups.get(name) ?? []), entry])
  }
  return [...groups].flatMap(([name, entries]) => {
    const [{ keys, alternative }] = entries as [SlowEntry]
    if (totalMs(entries) < 50) return []
    const named = keys.length > 0
    return {
      kind: 'big-key' as const,
      // The key may be gone, and then whatever removed it is the later news.
      rank: rankOf(node, entries) - 1,
      summary: `${named ? nameOf(name) : `A key that starts with ${nameOf(name)}`} is slow to read whole`,
      key: keys[0],
      ...(!named && { mentions: [printKey(name)] }),
      evidence: [slowlogLine(entries), 'Its size could not be read.'],
      remedy: `Stop reading it whole: use ${alternative}. ${named ? 'To refuse such reads:' : 'To find it:'}`,
      rule: named ? ruleFor(name, `guard: { maxElements: ${BIG_WHEN_USED.elements} }`) : undefined,
      command: named ? undefined : heatsink('scan', all.url),
      avoid: AVOID,
    }
  })
}

export const bigKey: Judge = (node, all) => {
  const slow = trulySlow(node, (entry) => !isScript(entry.name) && !isDelete(entry))
  return [
    ...node.sizes.filter(isBigWhenUsed).flatMap((size) => judgeSized(size, slow, node, all)),
    ...judgeUnsized(slow, node, all),
  ]
}
