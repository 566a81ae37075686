import { judge, verdictFor } from '../../inspect/doctor/judge.ts'
import { time } from '../../inspect/doctor/words.ts'
import type { PolicyInput } from '../../policy/input.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import type { Fleet } from '../fleet/fleet.ts'
import type { Health } from '../fleet/schemas.ts'
import { deploymentPoints, type History } from '../history/history.ts'
import { millisecondsOf } from '../http/fields.ts'
import { Checks } from './checks.ts'
import { takeEvidence } from './evidence.ts'
import { frameOf } from './frames.ts'
import { judgeHeat } from './heat.ts'
import { Hiding } from './hiding.ts'
import { judgeMisses, needsHistory } from './misses.ts'
import { Polling } from './polling.ts'
import { bigKeysIn, Scans } from './scans.ts'
import type { BigKey, Checkup, Finding, NodeEvidence, NodeLoad } from './schemas.ts'

export interface Sources {
  deployments: Deployments
  fleet: Fleet
  history: History
}

/** Doctor's findings stand for so long, or for two turns of the schedule. */
const STANDS_MS = 900_000
const SLOW_REDIS_MS = 50

/** What the server knows of each deployment, from Redis itself and from its agents. */
export class Watch {
  readonly checks: Checks
  readonly scans: Scans
  private readonly core: Core
  private readonly sources: Sources
  private readonly polling: Polling
  private readonly hiding: Hiding

  constructor(core: Core, sources: Sources, serverPolicy: () => PolicyInput) {
    const { deployments, fleet, history } = sources
    this.core = core
    this.sources = sources
    this.polling = new Polling(core, deployments)
    this.hiding = new Hiding(core, deployments, fleet, serverPolicy)
    this.checks = new Checks(core, deployments, this.hiding)
    this.scans = new Scans(core, deployments, this.hiding)
    core.jobs.every('recording history', 1000, () => {
      const owned = deployments.list().filter(({ name }) => core.peers.owns(name))
      return history.record(
        owned.map(({ name }) => [name, frameOf(fleet.view(name), this.polling.local(name))]),
      )
    })
  }

  /** Empty unless a URL is registered. */
  nodes(deployment: string): Promise<NodeLoad[]> {
    return this.polling.nodes(deployment)
  }

  /** For alerts, worst first. The agents' hot keys are left out, since the conditions on keys judge those. */
  async findings(deployment: string): Promise<Finding[]> {
    const { findings } = await this.checkup(deployment)
    return findings.filter(({ kind, node }) => kind !== 'hot-key' || node !== 'agents')
  }

  /** Biggest first: from the latest scan, or, until there is one, from doctor's sample. */
  async bigKeys(deployment: string): Promise<BigKey[]> {
    if (!this.sources.deployments.get(deployment)?.url) return []
    const [hiddenBy, report] = await Promise.all([this.hiding.of(deployment), this.scans.latest(deployment)])
    if (report) return bigKeysIn(report, hiddenBy)
    return (await this.checks.latest(deployment, hiddenBy))?.bigKeys ?? []
  }

  /** Taken now. Empty unless a URL is registered. */
  async evidence(deployment: string): Promise<NodeEvidence[]> {
    const target = this.sources.deployments.targetOf(deployment)
    return target ? takeEvidence(target, await this.hiding.of(deployment), this.core.clock.now()) : []
  }

  /** Doctor's latest run, brought up to date with the polls and the agents. */
  async checkup(deployment: string): Promise<Checkup> {
    const { deployments, fleet, history } = this.sources
    const { url, schedule } = deployments.get(deployment) ?? {}
    const nodes = await this.nodes(deployment)
    const latest = url ? await this.checks.latest(deployment, await this.hiding.of(deployment)) : undefined
    const standsMs = Math.max(STANDS_MS, schedule?.doctorEvery ? 2 * millisecondsOf(schedule.doctorEvery) : 0)
    const check = latest && this.core.clock.now() - latest.at <= standsMs ? latest : undefined

    const { health, keys = [] } = fleet.view(deployment) ?? {}
    const recent = health && needsHistory(health) ? deploymentPoints(await history.recent(deployment)) : []
    const all = [
      ...(url ? downNow(url, nodes) : []),
      ...(health ? judgeMisses({ health, nodes, recent }) : []),
      // The polls know better which nodes are down now.
      ...(check?.findings ?? []).filter(({ kind }) => kind !== 'node-down' || nodes.length === 0),
      ...judgeHeat(keys, check?.findings ?? []),
    ]
    const findings = all
      .filter((each) => !repeats(each, all))
      .sort((a, b) => Number(b.severity === 'critical') - Number(a.severity === 'critical'))

    const unexamined = url ? 'Redis has not been examined lately.' : 'No Redis URL is registered.'
    return {
      deployment,
      at: latest?.at ?? null,
      requestedBy: latest?.requestedBy ?? null,
      verdict: verdictFor(findings) ?? calmVerdict(check, health, unexamined),
      findings,
      skipped: check?.skipped ?? [{ check: 'every check of Redis', node: deployment, reason: unexamined }],
      notes: [...(check?.notes ?? []), ...(health ? notesOn(health) : [])],
      seenKeys: check?.seenKeys ?? [],
      nodes,
      health: health ?? null,
    }
  }
}

function downNow(url: string, nodes: NodeLoad[]): Finding[] {
  const down = nodes
    .filter(({ up }) => !up)
    .map(({ node, role, fault }) => ({ address: node, role, fault: fault ?? '', seconds: 0, sizes: [] }))
  return judge({ url, cluster: false, nodes: down, skipped: [] }).findings
}

/** Doctor may have found what the polls or the agents say now. */
function repeats(finding: Finding, all: Finding[]): boolean {
  return (
    all.find(({ summary, node }) => summary === finding.summary && node === finding.node) !== finding &&
    !finding.key
  )
}

function calmVerdict(
  check: Pick<Checkup, 'verdict' | 'findings' | 'skipped'> | undefined,
  health: Health | undefined,
  unexamined: string,
): string {
  if (!check) return health ? `The agents see nothing wrong. ${unexamined}` : unexamined
  if (check.findings.length > 0) return 'Every primary answers again.'
  const loading = typeof health?.loadsPerSec === 'number'
  return loading && check.verdict.startsWith('Redis is fine')
    ? 'Redis and the loaders are fine.'
    : check.verdict
}

function notesOn({ timings: { redis, queue }, timeoutsPerSec, fetchesPerSec }: Health): string[] {
  return [
    (redis.p95 ?? 0) >= SLOW_REDIS_MS &&
      `Agents wait ${time(redis.p95 as number)} for Redis at p95. If its nodes answer PING quickly, look at the network and at the applications' event loops.`,
    (queue.p95 ?? 0) >= SLOW_REDIS_MS && `Calls queue in the agents for ${time(queue.p95 as number)} at p95.`,
    timeoutsPerSec > 0 && `${Number(timeoutsPerSec.toPrecision(2))} calls a second time out in the agents.`,
    fetchesPerSec === null &&
      'No agent reads through fetch(), so the hit rate and the database cannot be seen.',
  ].filter((note) => note !== false)
}
