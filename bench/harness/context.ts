import { startCluster, startRedis } from '../../test/support/servers.ts'
import type { Endpoint } from '../load/contenders.ts'
import { fillCatalogue } from '../load/data.ts'
import { Child, type Job, type Remote } from './child.ts'

export type Server = Awaited<ReturnType<typeof startRedis>>

/** Servers that the benchmark started. */
export interface Deployment {
  nodes: Server[]
  endpoint: Endpoint
  /** Commands run so far on all nodes, apart from the INFO calls that count them. */
  commands(): Promise<number>
}

function deploymentOf(nodes: Server[], cluster: boolean): Deployment {
  return {
    nodes,
    endpoint: { cluster, seeds: nodes.map(({ host, port }) => ({ host, port })) },
    async commands() {
      const perNode = await Promise.all(nodes.map((node) => node.commandCalls()))
      return perNode
        .flatMap((calls) => Object.entries(calls))
        .reduce((sum, [command, calls]) => (command === 'info' ? sum : sum + calls), 0)
    },
  }
}

/** Owns every process of a run. Children last for one case; servers start on first use and are shared. */
export class Bench {
  readonly quick: boolean
  readonly #children: Child[] = []
  #redis?: ReturnType<typeof startRedis>
  #cluster?: ReturnType<typeof startCluster>
  #catalogue?: Promise<void>

  constructor(quick: boolean) {
    this.quick = quick
  }

  /** A count of rounds or trials, cut down under --quick. */
  repeats(full: number): number {
    return this.quick ? Math.ceil(full / 5) : full
  }

  async redis(): Promise<Deployment> {
    this.#redis ??= startRedis()
    return deploymentOf([await this.#redis], false)
  }

  /** The standalone server, holding every catalogue key. */
  async catalogue(): Promise<Deployment> {
    const deployment = await this.redis()
    this.#catalogue ??= fillCatalogue(deployment.nodes[0] as Server)
    await this.#catalogue
    return deployment
  }

  async cluster(): Promise<Deployment> {
    this.#cluster ??= startCluster()
    return deploymentOf((await this.#cluster).nodes, true)
  }

  /** Starts jobs/<job>.ts in a process of its own. */
  spawn<J extends Job>(job: string, options: Parameters<J>[0]): Promise<Remote<J>> {
    const child = new Child(job)
    this.#children.push(child)
    return child.start<J>(options)
  }

  async stopChildren(): Promise<void> {
    // Last first, so that a load generator never sees its server die.
    for (const child of this.#children.splice(0).reverse()) await child.stop()
  }

  async close(): Promise<void> {
    await this.stopChildren()
    await Promise.allSettled([this.#redis, this.#cluster].map(async (started) => (await started)?.stop()))
  }
}
