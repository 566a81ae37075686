import type { Deployment as Topology } from '../../inspect/connect/connect.ts'
import { parseRedisUrl, printAddress } from '../../inspect/connect/url.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { addressesOf, faultText, reach, type Target } from '../deployments/target.ts'
import { Probe, unknownLoad } from './probe.ts'
import type { NodeLoad } from './schemas.ts'

const MAX_NODES = 1000
const REDISCOVER_MS = 30_000
/** After a node has changed, the topology is read at each poll for so long: a failover takes several steps. */
const UNSETTLED_MS = 20_000

/** What must be the same for connections to be kept. */
export const identityOf = ({ url, options }: Target): string => JSON.stringify([url, options])

/** Polls the nodes of one deployment, each by itself, and follows its topology. */
export class Poller {
  readonly identity: string
  private readonly core: Core
  private readonly deployments: Deployments
  private readonly name: string
  private probes = new Map<string, Probe>()
  /** Stands for the nodes while none has been found. */
  private unreached: NodeLoad | undefined
  private discovering = false
  private discoveredAt = Number.NEGATIVE_INFINITY
  private unsettledUntil = 0
  private closed = false

  constructor(core: Core, deployments: Deployments, name: string, target: Target) {
    this.core = core
    this.deployments = deployments
    this.name = name
    this.identity = identityOf(target)
  }

  get loads(): NodeLoad[] {
    return this.unreached ? [this.unreached] : [...this.probes.values()].flatMap(({ load }) => load ?? [])
  }

  /** Waits for nothing, so a frozen node holds up no other. */
  poll(target: Target): void {
    const now = this.core.clock.now()
    for (const probe of this.probes.values()) this.read(probe)
    if (this.discovering || (now >= this.unsettledUntil && now - this.discoveredAt < REDISCOVER_MS)) return
    this.discovering = true
    this.discoveredAt = now
    void this.core.jobs
      .run('finding nodes', () => this.discover(target))
      .then(() => {
        this.discovering = false
      })
  }

  close(): void {
    this.closed = true
    for (const { node } of this.probes.values()) node.close()
  }

  private read(probe: Probe): void {
    void this.core.jobs.run('polling a node', async () => {
      const before = probe.standing
      await probe.read()
      const lost = probe.standing === 'down' && probe.node.role === 'primary'
      if (lost || (before && before !== probe.standing)) this.unsettle()
    })
  }

  private unsettle(): void {
    this.unsettledUntil = this.core.clock.now() + UNSETTLED_MS
  }

  private async discover(target: Target): Promise<void> {
    let topology: Topology
    try {
      topology = (await reach(target)).topology
    } catch (error) {
      if (this.probes.size > 0) return
      const address = parseRedisUrl(target.url).seeds.map(printAddress).join(',')
      const fault = faultText((error as Error).message, target)
      this.unreached = unknownLoad(address, 'primary', fault, this.core.clock.now())
      this.unsettle()
      return
    }
    if (this.closed) return topology.close()
    this.adopt(topology, target)
    await this.deployments.found(this.name, target.url, addressesOf({ ...topology, url: target.url }))
  }

  private adopt({ shards }: Topology, target: Target): void {
    const old = this.probes
    this.probes = new Map()
    this.unreached = undefined
    for (const node of shards.flatMap(({ primary, replicas }) => [primary, ...replicas])) {
      const kept = old.get(node.address)
      if (this.probes.size >= MAX_NODES || this.probes.has(node.address)) node.close()
      else if (kept?.node.role === node.role) {
        node.close()
        old.delete(node.address)
        this.probes.set(node.address, kept)
      } else {
        const probe = new Probe(
          node,
          () => this.core.clock.now(),
          (message) => faultText(message, target),
        )
        this.probes.set(node.address, probe)
        this.read(probe)
      }
    }
    for (const { node } of old.values()) node.close()
  }
}
