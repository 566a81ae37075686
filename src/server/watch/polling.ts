import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { identityOf, Poller } from './poller.ts'
import { readReading, writeReadings } from './readings.ts'
import type { NodeLoad } from './schemas.ts'

const POLL_MS = 2000
/** Longer than a takeover. */
const FRESH_MS = 15_000

/** The load of every registered node. The owner of a deployment polls it, and the others read what it wrote. */
export class Polling {
  private readonly core: Core
  private readonly deployments: Deployments
  private readonly pollers = new Map<string, Poller>()

  constructor(core: Core, deployments: Deployments) {
    this.core = core
    this.deployments = deployments
    core.jobs.every('polling nodes', POLL_MS, () => this.poll())
    core.jobs.every('storing the load of nodes', POLL_MS, () => {
      const loads = [...this.pollers].map(([name, { loads }]): [string, NodeLoad[]] => [name, loads])
      return writeReadings(
        core.db,
        'nodes',
        core.clock.now(),
        loads.filter(([, nodes]) => nodes.length > 0),
      )
    })
    deployments.on('change', () => this.poll({ onlyNew: true }))
    core.peers.on('change', () => this.poll({ onlyNew: true }))
    deployments.onRemove((db, name) => db.deleteFrom('readings').where('deployment', '=', name).execute())
    core.jobs.signal.addEventListener('abort', () => this.poll())
  }

  /** Empty unless this server polls the deployment. */
  local(deployment: string): NodeLoad[] {
    return this.pollers.get(deployment)?.loads ?? []
  }

  async nodes(deployment: string): Promise<NodeLoad[]> {
    if (!this.deployments.get(deployment)?.url) return []
    const local = this.local(deployment)
    return local.length > 0
      ? local
      : readReading(this.core.db, 'nodes', deployment, this.core.clock.now() - FRESH_MS)
  }

  private poll({ onlyNew = false } = {}): void {
    const { core, deployments, pollers } = this
    const targetOf = (name: string) =>
      core.peers.owns(name) && !core.jobs.signal.aborted ? deployments.targetOf(name) : undefined
    for (const [name, poller] of pollers) {
      const target = targetOf(name)
      if (target && identityOf(target) === poller.identity) continue
      poller.close()
      pollers.delete(name)
    }
    for (const { name } of deployments.list()) {
      const target = targetOf(name)
      if (!target || (onlyNew && pollers.has(name))) continue
      const poller = pollers.get(name) ?? new Poller(core, deployments, name, target)
      pollers.set(name, poller)
      poller.poll(target)
    }
  }
}
