import { connect } from '../../inspect/connect/connect.ts'
import { type Key, parseKey, toArgument } from '../../redis/key.ts'
import { faultText, type Target } from '../deployments/target.ts'
import type { AgentInfo } from '../fleet/schemas.ts'
import type { Stack } from '../policy/stacks.ts'
import { keysWhere, obstaclesTo, someOf } from './plan.ts'
import type { Campaign, KeyReadiness, Readiness, Verdict } from './schemas.ts'

type Check = Readiness['checks'][number]
type KeyState = Pick<KeyReadiness, 'state' | 'expiresAt'>

const [NO_EXPIRY, NO_KEY] = [-1, -2]
const UNKNOWN: KeyState = { state: 'unknown', expiresAt: null }

export interface Evidence {
  now: number
  stacks: Stack[]
  /** Those that the campaign is for. `current` means that it has applied what it was last sent. */
  agents: (AgentInfo & { current: boolean })[]
  /** Each key's PTTL, or why they could not be read. Undefined if no URL is registered. */
  ttls: number[] | string | undefined
}

/** PTTL is the one command that tells both things, and it leaves a key's LRU and LFU standing alone. */
export async function readTtls(target: Target, keys: Key[]): Promise<number[] | string> {
  try {
    const redis = await connect(target.url, { ...target.options, timeout: '3s' })
    try {
      const client = await redis.client()
      return await Promise.all(keys.map((key) => client.pttl(toArgument(key))))
    } finally {
      redis.close()
    }
  } catch (error) {
    return faultText((error as Error).message, target)
  }
}

export function judgeReadiness(campaign: Campaign, evidence: Evidence): Readiness {
  const { now, stacks, ttls, agents } = evidence
  const names = campaign.keys.map(parseKey)
  const exact = new Set(keysWhere(names, stacks, (rule) => rule.exact))
  const elsewhere = new Set(keysWhere(names, stacks, (rule) => rule.livesOn !== undefined))
  const keys = campaign.keys.map((key, index): KeyReadiness => {
    const ttl = Array.isArray(ttls) && !elsewhere.has(key) ? ttls[index] : undefined
    return { key, ...stateOf(ttl, now, campaign.endsAt), exact: exact.has(key) }
  })
  const reports = agents.flatMap(({ warm }) => warm.filter(({ overlay }) => overlay === campaign.id))
  const fromRedis = Array.isArray(ttls)
  const unread =
    typeof ttls === 'string'
      ? `Redis could not be asked: ${ttls}`
      : 'Register the URL of this Redis to have it checked.'

  const checks = [
    ...(fromRedis ? checkKeys(keys) : checkReports(reports, unread)),
    checkAgents(campaign, evidence),
    ...checkWarm(campaign, evidence, names),
    ...obstaclesTo(names, stacks).map(
      (detail): Check => ({ name: 'Rules take effect', state: 'not-ready', detail }),
    ),
  ]
  if (campaign.state === 'ended' || campaign.state === 'cancelled')
    checks.unshift({
      name: 'In force',
      state: 'not-ready',
      detail: `The campaign is ${campaign.state === 'ended' ? 'over' : 'cancelled'}.`,
    })
  const worst = (['not-ready', 'unknown'] as const).find((verdict) =>
    checks.some(({ state }) => state === verdict),
  )
  const source = fromRedis ? 'redis' : reports.length > 0 ? 'agents' : 'none'
  return { state: worst ?? 'ready', checkedAt: now, source, checks, keys }
}

function stateOf(ttl: number | undefined, now: number, endsAt: number): KeyState {
  if (ttl === undefined) return UNKNOWN
  if (ttl === NO_KEY) return { state: 'missing', expiresAt: null }
  if (ttl === NO_EXPIRY) return { state: 'ok', expiresAt: null }
  return { state: now + ttl <= endsAt ? 'expires' : 'ok', expiresAt: now + ttl }
}

function checkKeys(keys: KeyReadiness[]): Check[] {
  const those = (wanted: KeyReadiness['state']): string[] =>
    keys.filter(({ state }) => state === wanted).map(({ key }) => key)
  const check = (name: string, bad: string[], failure: string, success: string): Check => {
    if (bad.length > 0) return { name, state: 'not-ready', detail: `${failure}: ${someOf(bad)}.` }
    const unknown = those('unknown')
    return unknown.length > 0
      ? { name, state: 'unknown', detail: `On a dedicated Redis, which was not asked: ${someOf(unknown)}.` }
      : { name, state: 'ready', detail: success }
  }
  return [
    check('Keys exist', those('missing'), 'Write these before the sale', 'Redis has every key.'),
    check(
      'Keys outlast the sale',
      those('expires'),
      'These expire before the end, so extend their TTL',
      'No key expires before the end.',
    ),
  ]
}

/** Agents count the keys that they found missing while warming. They do not say which, nor for how long a key lasts. */
function checkReports(reports: AgentInfo['warm'], unread: string): Check[] {
  const missing = reports.reduce((most, report) => Math.max(most, report.missing), 0)
  return [
    missing > 0
      ? {
          name: 'Keys exist',
          state: 'not-ready',
          detail: `Agents found ${missing} of the keys missing. ${unread}`,
        }
      : {
          name: 'Keys exist',
          state: 'unknown',
          detail: reports.length > 0 ? `No agent has found one missing. ${unread}` : unread,
        },
    { name: 'Keys outlast the sale', state: 'unknown', detail: unread },
  ]
}

function checkAgents({ state }: Campaign, { agents }: Evidence): Check {
  const check = (state: Verdict, detail: string): Check => ({ name: 'Agents', state, detail })
  if (agents.length === 0)
    return check('not-ready', 'No agent is connected, so nothing would protect the keys.')
  const refusing = agents.filter(({ refusal }) => refusal)
  if (refusing.length > 0)
    return check(
      'not-ready',
      `${refusing.length} of ${agents.length} refuse the server's rules: ${refusing[0]?.refusal}`,
    )
  const behind = agents.filter(({ current }) => !current).length
  if (behind > 0)
    return check('unknown', `${behind} of ${agents.length} have not confirmed the latest rules yet.`)
  return check(
    'ready',
    `${agents.length} connected${state === 'scheduled' ? '' : ', and each has the rules'}.`,
  )
}

function checkWarm(
  { id, state, plan, maxStale }: Campaign,
  { agents, stacks }: Evidence,
  keys: Key[],
): Check[] {
  if (maxStale === null || agents.length === 0 || (state !== 'warming' && state !== 'live')) return []
  const asked = keys.length - plan.exactKeys.length
  // An agent counts as failed a key that its own rules keep out of memory.
  const barred = keysWhere(keys, stacks, (rule) => rule.exact || rule.split || rule.livesOn !== undefined)
  const excused = barred.filter((key) => !plan.exactKeys.includes(key)).length
  const reports = agents.map(({ warm }) => warm.find(({ overlay }) => overlay === id))
  const failing = reports.filter((report) => report && (report.missing > 0 || report.failed > excused)).length
  const pending = reports.filter((report) => (report ? report.loaded + report.failed : 0) < asked).length
  const check = (state: Verdict, detail: string): Check[] => [{ name: 'Keys are warm', state, detail }]
  if (failing > 0)
    return check(
      'not-ready',
      `${failing} of ${agents.length} agents could not load every key. They keep trying.`,
    )
  if (pending > 0) return check('unknown', `${pending} of ${agents.length} agents are still loading.`)
  return check('ready', 'Each agent has in memory the keys that it may cache.')
}
