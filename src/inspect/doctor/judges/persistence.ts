import { printSize } from '../../../base/print.ts'
import { commandCost, figureOf, growth, type NodeEvidence } from '../evidence.ts'
import { type Judge, RANK } from '../finding.ts'
import { count, redisCli, time, times } from '../words.ts'
import { blockingRank, costLine, pastRank, rankOf, slowlogLine, trulySlow } from './slowness.ts'

const STALL_MS = 100
/** Forks that follow each other stall a node long before one of them reaches `STALL_MS`. */
const REPEATED = { forks: 2, ms: 10 }

function eventLine({ latency = [] }: NodeEvidence, names: RegExp) {
  const event = latency.find(({ name, ms }) => names.test(name) && ms >= STALL_MS)
  return (
    event && { ...event, line: `LATENCY has ${event.name} at ${time(event.ms)}, ${event.secondsAgo} s ago.` }
  )
}

export const forkStall: Judge = (node, all) => {
  const { after, address } = node
  const ms = figureOf(after, 'latest_fork_usec') / 1000
  const forks = growth(node, 'total_forks')
  const running = after?.rdb_bgsave_in_progress === '1' || after?.aof_rewrite_in_progress === '1'
  const now = (forks > 0 && ms >= STALL_MS) || (forks >= REPEATED.forks && forks * ms >= REPEATED.ms)
  const logged = trulySlow(
    node,
    ({ name, ms }) => /^(bgsave|bgrewriteaof|p?sync)$/.test(name) && ms >= STALL_MS,
  )
  const event = eventLine(node, /^fork$/)
  if (!now && !(running && ms >= STALL_MS) && logged.length === 0 && !event) return []
  const past = logged.length > 0 ? rankOf(node, logged) : pastRank(event?.secondsAgo ?? 0)
  return [
    {
      kind: 'fork-stall',
      rank: now ? blockingRank(node, forks * ms) : past,
      summary: 'The node stops each time that it forks to save or to feed a replica',
      evidence: [
        ms > 0 &&
          `The last fork took ${time(ms)}, with ${printSize(figureOf(after, 'used_memory_rss'))} resident.`,
        forks > 0 && `It forked ${times(forks)} in ${time(node.seconds * 1000)}.`,
        growth(node, 'sync_full') > 0 && 'A replica began a full sync.',
        slowlogLine(logged),
        event?.line,
      ],
      remedy:
        'Take snapshots on a replica and less often, and turn transparent huge pages off. The schedule is in:',
      command: redisCli(all, address, 'CONFIG', 'GET', 'save'),
      avoid: 'Do not add a replica or run BGSAVE now: each forks again.',
    },
  ]
}

export const diskStall: Judge = (node, all) => {
  const { after, address } = node
  const delayed = growth(node, 'aof_delayed_fsync')
  const saves = commandCost(node, ['save'])
  const logged = trulySlow(node, ({ name, ms }) => name === 'save' && ms >= STALL_MS / 2)
  const event = eventLine(node, /^aof-(write|fsync)/)
  const failed = ['rdb_last_bgsave_status', 'aof_last_write_status'].filter(
    (field) => after?.[field] === 'err',
  )
  const saving = saves.ms >= STALL_MS / 2
  const ranks = [
    failed.length > 0 && RANK.blocking,
    delayed > 0 && blockingRank(node, delayed * 1000),
    saving && blockingRank(node, saves.ms),
    logged.length > 0 && rankOf(node, logged),
    event && (event.secondsAgo <= node.seconds ? blockingRank(node, event.ms) : pastRank(event.secondsAgo)),
  ].filter((rank) => typeof rank === 'number')
  if (ranks.length === 0) return []
  const [summary, remedy, ...command] =
    failed.length > 0
      ? ['The node cannot write to its disk', 'Free space or fix permissions in its folder:', 'GET', 'dir']
      : saving || logged.length > 0
        ? [
            'SAVE blocks the node until the dump is written',
            'Make its caller use BGSAVE, on a replica. It is in:',
          ]
        : [
            'The node waits for its disk',
            'Move other I/O off this disk. If you can lose the writes made during a rewrite, skip fsync then:',
            ...['SET', 'no-appendfsync-on-rewrite', 'yes'],
          ]
  return [
    {
      kind: 'disk-stall',
      rank: Math.max(...ranks),
      summary,
      evidence: [
        ...failed.map((field) => `INFO has ${field}:err, and then Redis may refuse writes.`),
        delayed > 0 && `${count(delayed)} writes to the AOF waited over 2 s for an earlier fsync.`,
        costLine(node, 'SAVE', saves),
        slowlogLine(logged),
        event?.line,
      ],
      remedy,
      command: redisCli(
        all,
        address,
        ...(command.length ? ['CONFIG', ...command] : ['SLOWLOG', 'GET', '10']),
      ),
      avoid: 'Do not restart the node or turn persistence off: what is not on disk would be lost.',
    },
  ]
}
