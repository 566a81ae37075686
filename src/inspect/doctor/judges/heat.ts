import { printSize } from '../../../base/print.ts'
import { printKey } from '../../../redis/key.ts'
import { slotOf } from '../../../redis/slots.ts'
import type { GroupHeat, Heat, KeyHeat, Load } from '../../top/heat.ts'
import { commandsOf } from '../../top/report.ts'
import { cpuShare, type Evidence, type NodeEvidence, rateOf, sum } from '../evidence.ts'
import { type Judge, RANK, type Suspicion } from '../finding.ts'
import { count, heatsink, NO_MORE_NODES, nameOf, percent, ruleFor, times } from '../words.ts'
import { isBigWhenUsed, sizeOf } from './size.ts'

const HOT = {
  /** Below this rate, no share makes a key hot. */
  perSecond: 300,
  /** Of the traffic on all nodes. An even load on a handful of keys stays below it. */
  dominant: 0.3,
  /** Of its node's traffic, or else this rate, for one that stands out from the median by `standsOut` times. */
  share: 0.1,
  anyShare: 10_000,
  standsOut: 10,
  /** Tens of thousands of recent accesses. */
  frequency: 50,
}

function isHot({ accesses }: Load, typical: number, heat: Heat, { nodes }: Evidence): boolean {
  const total = sum(nodes.map((node) => node.heat?.accesses ?? 0))
  const shards = nodes.filter(({ role }) => role === 'primary').length
  if (accesses < HOT.perSecond) return false
  if (accesses >= HOT.dominant * total) return true
  // A quiet node's own traffic is too small a yardstick.
  const large = accesses >= Math.min(HOT.share * Math.max(heat.accesses, total / shards), HOT.anyShare)
  return large && accesses >= HOT.standsOut * typical
}

export function isHotKey(key: KeyHeat, node: NodeEvidence, all: Evidence): boolean {
  const { heat } = node
  if (!heat || (key.frequency ?? HOT.frequency) < HOT.frequency) return false
  return isHot(key, heat.typicalKey, heat, all)
}

export function heatLine(key: KeyHeat, { method, accesses }: Heat): string {
  const share = percent(key.accesses / accesses)
  if (method === 'lfu')
    return `Its LFU counter is ${key.frequency}, which suggests ${share} of the recent accesses.`
  if (method === 'redis-hotkeys') {
    return `HOTKEYS gives it ${share} of the node's command time, and ${printSize(key.bytes)} a second.`
  }
  const apart = method === 'monitor' ? `, and ${percent(key.reads / key.accesses)} of that is reads` : ''
  const commands = key.commands.size > 0 ? ` (${commandsOf(key).slice(0, 3).join(', ')})` : ''
  return `It is used ${times(Math.max(key.accesses, 1))} a second, ${share} of the node's accesses${apart}${commands}.`
}

export function loadLine(node: NodeEvidence): string | undefined {
  const commands = rateOf(node, 'total_commands_processed')
  if (!(commands >= 0)) return undefined
  const sent = printSize(rateOf(node, 'total_net_output_bytes'))
  return `The node runs ${count(commands)} commands and sends ${sent} a second, at ${percent(cpuShare(node))} CPU.`
}

export const isWriteHot = ({ reads, writes }: Pick<Load, 'reads' | 'writes'>) => writes > reads / 4

const STRUCTURES: [commands: RegExp, advice: string][] = [
  [/^DECR/, 'If it is stock, spread it over buckets with sink.stock; if a count, with sink.counter.'],
  [/^INCR/, 'Spread the count over buckets with sink.counter.'],
  [/^Z(ADD|INCRBY)$/, 'Spread the scores over buckets with sink.leaderboard.'],
  [/^H(M?SET|INCRBY)/, 'Spread the fields over buckets with sink.hash and "heatsink split".'],
  [/^S(ADD|REM)$/, 'Spread the members over buckets with sink.set and "heatsink split".'],
]

export function coolingRemedy(heat: KeyHeat): Pick<Suspicion, 'remedy' | 'rule'> {
  if (!isWriteHot(heat)) {
    const unsure = heat.reads === 0 ? 'If it is mostly read, serve' : 'Serve'
    return {
      remedy: `${unsure} it from the application's memory. Set maxStale to the oldest answer that you can accept:`,
      rule: ruleFor(heat.key, 'maxStale: 1s'),
    }
  }
  const commands = commandsOf(heat)
  const [, advice = 'Batch the writes in the application, or spread them over several keys.'] =
    STRUCTURES.find(([pattern]) => commands.some((name) => pattern.test(name))) ?? []
  const perSecond = Math.max(Number((heat.accesses / 2).toPrecision(1)), 1)
  return {
    remedy: `${advice} Until then, protect the node by refusing calls above about half of this rate:`,
    rule: ruleFor(heat.key, `limit: { perSecond: ${perSecond}, scope: fleet }`),
  }
}

const keysIn = (heat: Heat, slot: GroupHeat) =>
  heat.keys.filter(({ key }) => slotOf(key) === Number(slot.name))

/** Slots that are hot through several keys, none of which has most of the traffic. */
function hotSlotsOf(node: NodeEvidence, all: Evidence): GroupHeat[] {
  const { heat } = node
  if (!all.cluster || !heat) return []
  return heat.slots.filter(
    (slot) =>
      isHot(slot, heat.typicalSlot, heat, all) &&
      (keysIn(heat, slot)[0]?.accesses ?? 0) < 0.45 * slot.accesses,
  )
}

export const hotSlot: Judge = (node, all) =>
  hotSlotsOf(node, all).map((slot) => {
    const heat = node.heat as Heat
    const keys = keysIn(heat, slot)
    const tag = /\{[^}]+\}/.exec(keys[0]?.key ?? '')?.[0]
    const named = keys.slice(0, 3).map(({ key }) => nameOf(key))
    return {
      kind: 'hot-slot',
      rank: RANK.hotSlot,
      summary: `Slot ${slot.name} is hot through many keys${tag ? ` with the hash tag ${nameOf(tag)}` : ''}`,
      slot: Number(slot.name),
      mentions: keys.slice(0, 3).map(({ key }) => printKey(key)),
      evidence: [
        `It has ${percent(slot.accesses / heat.accesses)} of the node's accesses, and no one key has most of them.`,
        named.length > 0 && `Its busiest keys are ${named.join(', ')}.`,
        loadLine(node),
      ],
      remedy:
        "Move the node's other slots away, and give these keys a finer hash tag, or none. A maxStale rule " +
        'helps those that are mostly read. To see which they are:',
      command: heatsink('top', all.url, '--top', '50'),
      avoid:
        'Do not add nodes or migrate this slot at its peak: a slot cannot be divided, so its load only moves.',
    }
  })

export const hotKey: Judge = (node, all) => {
  const { heat } = node
  if (!heat) return []
  const hotSlots = hotSlotsOf(node, all).map(({ name }) => Number(name))
  return heat.keys
    .filter((key) => isHotKey(key, node, all) && !hotSlots.includes(slotOf(key.key)))
    .filter(({ key, db }) => !isBigWhenUsed(sizeOf(node, key, db)))
    .map((key) => ({
      kind: 'hot-key',
      rank: RANK.hotKey + 4 * Math.min(key.accesses / heat.accesses, 1),
      summary: `${nameOf(key.key)} is a hot key${isWriteHot(key) ? ' under writes' : ''}`,
      key: key.key,
      db: key.db,
      evidence: [heatLine(key, heat), loadLine(node)],
      ...coolingRemedy(key),
      avoid: isWriteHot(key) ? `${NO_MORE_NODES} Replicas and caches take no writes away.` : NO_MORE_NODES,
    }))
}
