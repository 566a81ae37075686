import { LRUCache } from 'lru-cache'
import { compileGlob, literalPrefix, type Matcher } from '../../policy/glob.ts'
import type { PolicyInput } from '../../policy/input.ts'
import { type Key, MAX_KEY_LENGTH } from '../../redis/key.ts'
import { splitOwnerOf } from '../../redis/split-owner.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import type { Fleet } from '../fleet/fleet.ts'
import { readReading, writeReadings } from './readings.ts'

export interface HiddenBy {
  /** The glob that hides a name. With `cut`, the key is only the start of one, and any that could is given. */
  (key: Key, cut?: boolean): string | undefined
  globs: string[]
}

const REMEMBER_MS = 30 * 86_400_000
const REFRESH_MS = 3_600_000
const MAX_REMEMBERED = 5000

const globsOf = ({ rules = [] }: PolicyInput): string[] =>
  rules.flatMap(({ match, hide }) => (hide ? match : []))

const matchers = new LRUCache<string, Matcher>({
  max: MAX_REMEMBERED,
  memoMethod: (glob) => compileGlob(glob),
})

export function hiderOf(globs: string[]): HiddenBy {
  const rules = globs.map((glob) => ({ glob, matches: matchers.memo(glob), prefix: literalPrefix(glob) }))
  const hiddenBy = (key: Key, cut = key.length > MAX_KEY_LENGTH): string | undefined => {
    if (rules.length === 0) return undefined
    // A bucket's name holds that of its split key.
    const owner = splitOwnerOf(key) ?? key
    const mayMatch = (prefix: string): boolean => key.includes(prefix) || prefix.startsWith(key)
    return rules.find(({ matches, prefix }) => (cut ? mayMatch(prefix) : matches(key) || matches(owner)))
      ?.glob
  }
  return Object.assign(hiddenBy, { globs })
}

/**
 * Which names stay hidden in a deployment: those that any rule hides, on the server or in any agent. An agent's
 * globs are remembered, since a scan may run at night while that agent does not.
 */
export class Hiding {
  private readonly core: Core
  private readonly fleet: Fleet
  private readonly serverPolicy: () => PolicyInput

  constructor(core: Core, deployments: Deployments, fleet: Fleet, serverPolicy: () => PolicyInput) {
    this.core = core
    this.fleet = fleet
    this.serverPolicy = serverPolicy
    core.jobs.every('remembering what agents hide', 1000, async () => {
      for (const { name } of deployments.list()) if (core.peers.owns(name)) await this.remember(name)
    })
  }

  async of(deployment: string): Promise<HiddenBy> {
    const since = this.core.clock.now() - REMEMBER_MS
    const stored = await readReading(this.core.db, 'hidden', deployment)
    const remembered = stored.flatMap(([glob, seenAt]) => (seenAt > since ? glob : []))
    return hiderOf([
      ...new Set([...globsOf(this.serverPolicy()), ...this.agentGlobs(deployment), ...remembered]),
    ])
  }

  private agentGlobs(deployment: string): string[] {
    return this.fleet.ownPolicies(deployment).flatMap(({ policy }) => globsOf(policy))
  }

  private async remember(deployment: string): Promise<void> {
    const globs = this.agentGlobs(deployment).slice(0, MAX_REMEMBERED)
    if (globs.length === 0) return
    const { db, clock } = this.core
    const now = clock.now()
    const seen = new Map(await readReading(db, 'hidden', deployment))
    if (globs.every((glob) => now - (seen.get(glob) ?? -Infinity) < REFRESH_MS)) return
    for (const glob of globs) seen.set(glob, now)
    const latest = [...seen].sort(([, a], [, b]) => b - a).slice(0, MAX_REMEMBERED)
    await writeReadings(db, 'hidden', now, [[deployment, latest]])
  }
}
