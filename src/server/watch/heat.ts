import { count, NO_MORE_NODES, percent } from '../../inspect/doctor/words.ts'
import { showKey } from '../../inspect/text.ts'
import type { FleetKey } from '../fleet/schemas.ts'
import { accessesOf } from './frames.ts'
import { remedyFor } from './key-remedy.ts'
import type { Finding } from './schemas.ts'

/** What still reaches Redis, so that a key that has been defused is no finding. */
const LEAST = { redisPerSec: 1000, nodeShare: 0.1 }
const LISTED = 5

/** Most Redis servers show no keys to a scheduled check. The agents do, and `known` are doctor's own findings. */
export function judgeHeat(keys: FleetKey[], known: Finding[]): Finding[] {
  return keys
    .filter((live) => live.hot && live.redisPerSec >= LEAST.redisPerSec && live.nodeShare >= LEAST.nodeShare)
    .filter((live) => !known.some(({ key, kind, hot }) => key === live.key && (kind === 'hot-key' || hot)))
    .sort((a, b) => b.redisPerSec - a.redisPerSec)
    .slice(0, LISTED)
    .map(findingOf)
}

function findingOf(live: FleetKey): Finding {
  const { key, hidden } = live
  const { summary, steps, avoid } = remedyFor({ key, live, seen: null, size: null, findings: [] })
  const [first] = steps
  const rule = first?.rule && `rules:\n  ${first.rule}`
  return {
    kind: 'hot-key',
    severity: 'critical',
    summary: `${showKey(key)} is a hot key${live.kind === 'write-hot' ? ' under writes' : ''}`,
    key,
    hidden,
    node: 'agents',
    evidence: [
      `It is used ${count(accessesOf(live))} times a second, ${percent(live.nodeShare)} of the agents' accesses to ${live.node}.`,
      `${count(live.redisPerSec)} of those reach Redis.`,
    ],
    remedy: [first?.advice ?? summary, rule].filter(Boolean).join('\n'),
    rule,
    avoid: avoid ?? NO_MORE_NODES,
  }
}
