import { isWriteHot } from '../../inspect/doctor/judges/heat.ts'
import { count, NO_MORE_NODES, percent } from '../../inspect/doctor/words.ts'
import { matchFor } from '../../inspect/text.ts'
import { parseKey } from '../../redis/key.ts'
import type { FleetKey } from '../fleet/schemas.ts'
import type { KeyDetail, KeyRemedy } from './schemas.ts'

type Known = Pick<KeyDetail, 'key' | 'live' | 'seen' | 'size' | 'findings'>
type Step = KeyRemedy['steps'][number]

const ABSORBED = 0.95
const NO_DEL = 'Do not DEL it or read it whole: both block the node.'

const SUMMARIES: Record<KeyRemedy['kind'], string> = {
  'read-hot': 'It is hot under reads, which memory or copies can take off its node.',
  'write-hot': 'It is hot under writes, which no cache or copy takes away.',
  hot: 'It is hot. Without an agent or MONITOR, its reads cannot be told from its writes.',
  big: 'It is a big key: reading, deleting or moving all of it holds up its node.',
  'big-and-hot': 'It is big and hot, so it costs its node both time and bandwidth.',
  normal: 'It is not known to be hot or big now, so there is nothing to do.',
}

/** Why a rule's cache is not working, and what to do about that. */
const OBSTACLES: Partial<Record<FleetKey['cache'], string>> = {
  observing: 'Its rule only observes. Take observe off to serve it from memory.',
  rewritten:
    'It changes too often to stay cached. Write it less often, or keep the part that changes in its own key.',
  full: 'It does not fit in the cache. Raise the memory for the cache, or make the value smaller.',
  refused: "Redis refuses the commands that fill the cache. The agents' warnings say which.",
  'member-ttl': 'Its fields have TTLs of their own, so it is not cached. Move those fields to another key.',
}

function kindOf({ live, seen, size, findings }: Known): KeyRemedy['kind'] {
  const has = (kind: string): boolean => findings.some((each) => each.kind === kind)
  const big = size !== null || has('big-key') || live?.kind === 'big' || live?.kind === 'big-and-hot'
  const hot = live ? live.hot : has('hot-key') || findings.some((each) => each.hot)
  if (big) return hot ? 'big-and-hot' : 'big'
  if (!hot) return 'normal'
  if (live) return live.kind === 'write-hot' ? 'write-hot' : 'read-hot'
  const { readsPerSec: reads = null, writesPerSec: writes = null } = seen ?? {}
  if (reads === null || writes === null) return 'hot'
  return isWriteHot({ reads, writes }) ? 'write-hot' : 'read-hot'
}

/** What to do about a key, first things first. */
export function remedyFor(known: Known): KeyRemedy {
  const { key, live, seen, size } = known
  const kind = kindOf(known)
  const hidden = Boolean(live?.hidden || seen?.hidden || size?.hidden)
  const match = hidden ? undefined : matchFor(parseKey(key))
  // Rules are applied by agents, and an action needs the key's own name.
  const step = (action: Step['action'], advice: string, fields?: string): Step => ({
    advice,
    action: hidden ? undefined : action,
    rule: match && fields && `- { match: ${match}, ${fields} }`,
  })
  const cached = live?.cache === 'cached' || live?.cache === 'filling'
  const obstacle = live && OBSTACLES[live.cache]
  const unsure = kind === 'hot' ? 'If it is mostly read, serve' : 'Serve'
  const cache = obstacle
    ? [{ advice: obstacle }]
    : cached
      ? []
      : [
          step(
            'cache',
            `${unsure} it from the applications' memory. Set maxStale to the oldest answer that you can accept.`,
            'maxStale: 1s',
          ),
        ]
  const copy = live?.copies
    ? []
    : [step('copy', 'On a cluster, if its node is still busy, spread its reads over copies on other nodes.')]
  const limit = step(
    'limit',
    'To protect the node meanwhile, refuse the calls above a rate that it can bear.',
  )
  const degrade = step(
    'degrade',
    'As a last resort, keep its reads from Redis, and answer with the last known value or a fallback.',
  )
  const spread = {
    advice:
      'Batch its writes, or spread them over buckets: sink.counter, sink.stock, sink.leaderboard, sink.hash or sink.set.',
  }
  const shrink = size?.remedies.map(({ kind: _, ...rest }) => rest) ?? [
    {
      advice:
        'Read only the part in use, and split it or cap it. A scan gives its size, and the commands for that.',
    },
  ]
  const written = live !== null && isWriteHot({ reads: live.readsPerSec, writes: live.writesPerSec })
  const steps: Record<KeyRemedy['kind'], Step[]> = {
    'read-hot': [...cache, ...copy, limit, degrade],
    'write-hot': [spread, limit],
    hot: [...cache, { advice: `If it is mostly written: ${spread.advice}` }, limit],
    big: shrink,
    'big-and-hot': [...(written ? [] : cache), limit, ...shrink],
    normal: [],
  }
  const avoid = {
    'write-hot': `${NO_MORE_NODES} Replicas take no writes away.`,
    big: NO_DEL,
    'big-and-hot': `${NO_DEL} ${NO_MORE_NODES}`,
  }
  if (
    kind === 'read-hot' &&
    live &&
    live.absorbed >= ABSORBED &&
    live.refusedPerSec + live.degradedReadsPerSec === 0
  ) {
    const summary = `It is hot, but ${percent(live.absorbed)} of that is absorbed: Redis gets ${count(live.redisReadsPerSec)} reads a second.`
    return { kind, summary, steps: cache, avoid: null }
  }
  const attach =
    live || kind === 'big' || kind === 'normal'
      ? []
      : [{ advice: 'No agent reports it. Rules and actions work once its callers use the SDK or the proxy.' }]
  return {
    kind,
    summary: SUMMARIES[kind],
    steps: [...steps[kind], ...attach],
    avoid: kind === 'normal' ? null : (avoid[kind as keyof typeof avoid] ?? NO_MORE_NODES),
  }
}
