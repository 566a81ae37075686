import { isScript } from '../../top/tally.ts'
import { commandCost, type NodeEvidence, type SlowEntry } from '../evidence.ts'
import type { Judge } from '../finding.ts'
import { heatsink, nameOf, redisCli } from '../words.ts'
import { isBigWhenUsed, sizeOf } from './size.ts'
import {
  blockingRank,
  costLine,
  pastRank,
  rankOf,
  slowest,
  slowlogLine,
  totalMs,
  trulySlow,
} from './slowness.ts'

const SCRIPTS = ['eval', 'evalsha', 'eval_ro', 'evalsha_ro', 'fcall', 'fcall_ro']
const DELETES = ['del', 'flushdb', 'flushall']
/** Judged elsewhere, or not the application's. */
const NOT_DATA =
  /^(save|bgsave|bgrewriteaof|p?sync|exec|debug|config|monitor|slowlog|memory|hello|auth|unknown)$/

export const isDelete = ({ name }: SlowEntry) => DELETES.includes(name)

/** Commands of which one call costs milliseconds, and that fill a good part of the time. It needs no SLOWLOG. */
function costly(node: NodeEvidence, names: string[]) {
  const cost = commandCost(node, names)
  return cost.calls > 0 && cost.ms >= 2 * cost.calls && cost.ms >= 100 * node.seconds ? cost : undefined
}

/** A few slow calls among many quick ones were held up by the host, unless they took very long. */
function matters(node: NodeEvidence, entries: SlowEntry[], names: string[], leastMs: number): boolean {
  if (entries.length === 0 || totalMs(entries) < leastMs) return false
  const { calls, ms } = commandCost(node, names)
  return calls < 100 || ms >= calls || slowest(entries).ms >= 100
}

export const slowScript: Judge = (node, all) => {
  const entries = trulySlow(node, ({ name }) => isScript(name))
  const cost = costly(node, SCRIPTS)
  if (!cost && !matters(node, entries, SCRIPTS, 50)) return []
  const worst = entries.length > 0 ? slowest(entries) : undefined
  const which = worst?.script ? `The script ${worst.script}` : 'A script'
  return [
    {
      kind: 'slow-script',
      rank: cost ? blockingRank(node, cost.ms) : rankOf(node, entries),
      summary: `${which} blocks the node while it runs`,
      key: worst?.keys[0],
      evidence: [slowlogLine(entries), costLine(node, 'Scripts', commandCost(node, SCRIPTS))],
      remedy: 'Stop its caller, then make it do a bounded amount of work in each call. To see who calls it:',
      command: redisCli(all, node.address, 'SLOWLOG', 'GET', '10'),
      avoid:
        'Do not add nodes or raise busy-reply-threshold: every other command still waits for the script.',
    },
  ]
}

export const blockingDelete: Judge = (node, all) => {
  const entries = trulySlow(node, isDelete)
  const cost = costly(node, DELETES)
  const event = node.latency?.find(({ name, ms }) => /^(expire|eviction)-del$/.test(name) && ms >= 50)
  const logged = matters(node, entries, DELETES, 15)
  if (!cost && !logged && !event) return []
  const worst = logged ? slowest(entries) : undefined
  const flushed = worst?.name.startsWith('flush')
  const [key, another] = worst?.keys ?? []
  const cause = worst || cost ? (flushed ? 'user-flush' : 'user-del') : event?.name.replace('-del', '')
  const past = logged ? rankOf(node, entries) : pastRank(event?.secondsAgo ?? 0)
  return [
    {
      kind: 'blocking-del',
      rank: cost ? blockingRank(node, cost.ms) : past,
      summary: `Deleting ${flushed ? 'a db' : key === undefined ? 'a big key' : nameOf(key)}${another ? ' and other keys' : ''} blocked the node`,
      key,
      evidence: [
        slowlogLine(entries),
        cost && costLine(node, 'Deletes', cost),
        event && `LATENCY has ${event.name} at ${event.ms} ms, ${event.secondsAgo} s ago.`,
      ],
      remedy: 'Have Redis free memory in the background, and use UNLINK or "heatsink remove" from now on:',
      command: redisCli(all, node.address, 'CONFIG', 'SET', `lazyfree-lazy-${cause}`, 'yes'),
      avoid: 'Do not fail over, or DEL the other big keys: a replica blocks on the same delete.',
    },
  ]
}

/** KEYS, and whatever else is slow with no big key to explain it. */
export const slowCommand: Judge = (node, all) => {
  const unexplained = trulySlow(
    node,
    (entry) =>
      !isScript(entry.name) &&
      !isDelete(entry) &&
      !NOT_DATA.test(entry.name) &&
      !entry.alternative &&
      !entry.keys.some((key) => isBigWhenUsed(sizeOf(node, key))),
  )
  return [...new Set(['keys', ...unexplained.map(({ name }) => name)])].flatMap((name) => {
    const entries = unexplained.filter((entry) => entry.name === name)
    const cost = costly(node, [name])
    const keys = name === 'keys'
    // Bulk loads leave such entries behind, so only KEYS counts once it is over.
    const counted = keys ? entries : entries.filter(({ current }) => current)
    if (!cost && !matters(node, counted, [name], keys ? 50 : 250)) return []
    return {
      kind: 'slow-command' as const,
      rank: cost ? blockingRank(node, cost.ms) : rankOf(node, counted),
      summary: keys
        ? 'KEYS walks the whole keyspace and blocks the node'
        : `${name.toUpperCase()} blocks the node`,
      evidence: [slowlogLine(entries), costLine(node, name.toUpperCase(), commandCost(node, [name]))],
      remedy: keys
        ? 'Stop its caller and use SCAN. For a list of keys by template, without blocking:'
        : 'Give each call less work, such as a few hundred keys or elements. To see who calls it:',
      command: keys ? heatsink('scan', all.url) : redisCli(all, node.address, 'SLOWLOG', 'GET', '10'),
      avoid: 'Do not raise client timeouts or add retries: each retry blocks the node again.',
    }
  })
}
