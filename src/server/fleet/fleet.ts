import { type Clock, systemClock } from '../../base/clock.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import type { Governance } from '../policy/governance.ts'
import { Exchange, type Roster } from './exchange.ts'
import { Hub } from './hub.ts'
import type { Member } from './member.ts'
import type { AgentInfo, DeploymentView, OwnPolicy } from './schemas.ts'
import type { Sum } from './sum.ts'
import { Tally } from './tally.ts'

const ADVISE_MS = 100
/** A process that has missed its reports for this long is not making those calls either. */
const REPORT_STALE_MS = 4000

/** What the agents of all servers see. */
export class Fleet {
  /** Monotonic. Tests replace it. */
  steady: Clock = systemClock
  private readonly core: Core
  private readonly exchange: Exchange
  private readonly tallies = new Map<string, Tally>()
  private hub!: Hub

  private constructor(core: Core) {
    this.core = core
    this.exchange = new Exchange(core, {
      own: {
        sums: () =>
          [...this.tallies]
            .map(([name, tally]): [string, Sum] => [name, tally.own()])
            .filter(([, { agents }]) => agents > 0),
        agents: () => ({ agents: this.ownAgents(), policies: this.policies() }),
      },
      changed: () => {
        for (const [name] of this.exchange.of('sums').flat()) this.tallyOf(name)
        for (const tally of this.tallies.values()) tally.othersChanged = true
      },
    })
  }

  static async start(core: Core, deployments: Deployments, governance: Governance): Promise<Fleet> {
    const fleet = new Fleet(core)
    fleet.hub = await Hub.start({
      core,
      deployments,
      governance,
      steady: { now: () => fleet.steady.now(), every: systemClock.every },
      changed: (deployment) => {
        fleet.tallyOf(deployment).ownChanged = true
      },
    })
    core.jobs.every('advising agents', ADVISE_MS, () => fleet.advise())
    return fleet
  }

  /** Undefined while the deployment has no agent. */
  view(deployment: string): DeploymentView | undefined {
    return this.tallies.get(deployment)?.view()
  }

  /** Of every deployment that has agents. */
  views(): DeploymentView[] {
    return [...this.tallies.values()].flatMap((tally) => tally.view() ?? [])
  }

  agents(): AgentInfo[] {
    // One that has moved is on its old server's list for a moment longer.
    const all = [...this.exchange.of('agents').flatMap(({ agents }) => agents), ...this.ownAgents()]
    return [...new Map(all.map((agent) => [agent.id, agent])).values()].sort(
      (a, b) => a.connectedAt - b.connectedAt,
    )
  }

  /** The distinct ones, the commonest first. */
  ownPolicies(deployment: string, service?: string): OwnPolicy[] {
    return distinct([this.policies(), ...this.exchange.of('agents').map(({ policies }) => policies)].flat())
      .filter((each) => each.deployment === deployment && each.service === (service ?? each.service))
      .sort((a, b) => b.agents - a.agents)
      .map(({ service, agents, policy }) => ({ service, agents, policy }))
  }

  private ownAgents(): AgentInfo[] {
    return [...this.hub.members.values()].flatMap((member) => member.info() ?? [])
  }

  private policies(): Roster['policies'] {
    return distinct(
      [...this.hub.members.values()].flatMap(({ own, hello, deployment }) =>
        own && hello && deployment !== undefined
          ? [{ ...own, deployment, service: hello.service, agents: 1 }]
          : [],
      ),
    )
  }

  private membersOf(deployment: string): Member[] {
    return [...this.hub.members.values()].filter((member) => member.deployment === deployment)
  }

  private tallyOf(deployment: string): Tally {
    let tally = this.tallies.get(deployment)
    if (tally) return tally
    tally = new Tally(deployment, {
      clock: this.core.clock,
      steady: this.hub.steady,
      own: () => {
        const members = this.membersOf(deployment)
        const oldest = this.steady.now() - REPORT_STALE_MS
        const sums = members.flatMap(({ sum, reportedAt }) => (sum && reportedAt > oldest ? [sum] : []))
        return { sums, agents: members.length }
      },
      others: () =>
        this.exchange.of('sums').flatMap((sums) => sums.find(([name]) => name === deployment)?.[1] ?? []),
    })
    this.tallies.set(deployment, tally)
    return tally
  }

  private advise(): void {
    for (const [deployment, tally] of this.tallies) {
      const advice = tally.advice()
      if (advice) {
        const json = Buffer.from(JSON.stringify(advice))
        for (const member of this.membersOf(deployment)) this.hub.send(member, json)
      } else if (tally.isIdle) this.tallies.delete(deployment)
    }
  }
}

function distinct(policies: Roster['policies']): Roster['policies'] {
  const merged = new Map<string, Roster['policies'][number]>()
  for (const each of policies) {
    const id = JSON.stringify([each.deployment, each.service, each.digest])
    merged.set(id, { ...each, agents: each.agents + (merged.get(id)?.agents ?? 0) })
  }
  return [...merged.values()]
}
