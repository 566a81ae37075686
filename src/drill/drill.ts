import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { HeatsinkError } from '../base/errors.ts'
import { noop } from '../base/noop.ts'
import { type ConnectOptions, connect, type Deployment } from '../inspect/connect/connect.ts'
import { attach } from '../sdk/attach.ts'
import type { Sink } from '../sdk/sink.ts'
import type { Campaign } from '../server/campaigns/schemas.ts'
import { drilledKeys, scratchKeyOf, serviceOf } from '../server/drill/protocol.ts'
import type { Drill, NewDrill } from '../server/drill/schemas.ts'
import type { AgentInfo } from '../server/fleet/schemas.ts'
import type { Check, DrillPlan, DrillReport } from './report.ts'
import { Stages } from './stages.ts'
import { aimAt, type Client, Storm } from './storm.ts'

const JOIN_MS = 15_000
const POLL_MS = 50
/** For the agents to hear that the drill is over, and to remove its copies. */
const SETTLE_MS = 300
/** The scratch key goes by itself if the drill is killed. */
const SCRATCH_GRACE_MS = 60_000

export interface DrillOptions {
  url: string
  connection: ConnectOptions
  server: { url: string; call<Result>(method: string, path: string, body?: object): Promise<Result> }
  agentToken: string
  /** The server's name for this Redis, if its addresses do not tell. */
  deployment: string | undefined
  /** Its id. */
  campaign: string | undefined
  perSec: number
  agents: number
  budgetMs: number
}

export interface Steering {
  signal: AbortSignal
  onCheck(check: Check): void
  /** Told of what could not be cleaned up. */
  onLeftover(message: string): void
}

/** A read-only storm through real agents of the server, under rules that go to those agents alone. */
export class DrillRun {
  private readonly id = randomBytes(6).toString('hex')
  private readonly path = `/api/drills/${this.id}`
  private readonly options: DrillOptions
  private readonly connections: Deployment[] = []
  private readonly sinks: Sink[] = []
  /** Run last first, before the connections close. */
  private readonly cleanUps: { run(): Promise<unknown>; leftover: string }[] = []

  constructor(options: DrillOptions) {
    this.options = options
  }

  /** Reaches Redis and the server, and changes nothing. */
  async plan(): Promise<DrillPlan> {
    const { url, connection, server, perSec, agents, budgetMs } = this.options
    const id = this.options.campaign
    const campaign =
      id === undefined
        ? undefined
        : await server.call<Campaign>('GET', `/api/campaigns/${encodeURIComponent(id)}`)
    const redis = await connect(url, connection)
    redis.close()
    const keys = campaign ? drilledKeys(campaign.plan) : [scratchKeyOf(this.id)]
    return { url: redis.url, campaign: campaign?.name ?? null, keys, perSec, agents, budgetMs }
  }

  async run(plan: DrillPlan, steering: Steering): Promise<DrillReport> {
    try {
      return await this.drill(plan, steering)
    } finally {
      for (const { run, leftover } of this.cleanUps.reverse())
        await run().catch(({ message }: Error) => steering.onLeftover(`${leftover}: ${message}`))
      await Promise.all(this.sinks.map((sink) => sink.close().catch(noop)))
      for (const redis of this.connections) redis.close()
    }
  }

  private async drill(plan: DrillPlan, { signal, onCheck }: Steering): Promise<DrillReport> {
    const { server, campaign, perSec, budgetMs } = this.options
    const { sinks, path } = this
    const clients = await this.attachAgents()
    const deployment = await this.joined(signal, async () => {
      const all = await server.call<AgentInfo[]>('GET', '/api/agents')
      const ours = all.filter(({ service }) => service === serviceOf(this.id))
      return ours.length >= sinks.length ? ours[0]?.deployment : undefined
    })

    const request: NewDrill = { id: this.id, deployment, campaign, perSec, budgetMs }
    await server.call('POST', '/api/drills', request)
    this.cleanUps.push({
      run: () => server.call('DELETE', path).then(() => sleep(SETTLE_MS)),
      leftover: "The server was not told that the drill is over. The drill's rules expire by themselves",
    })
    const status = (): Promise<Drill> => server.call('GET', path)
    // No read before then: without the drill's rules, the storm would draw on a limit that real traffic shares.
    const started = await this.joined(signal, () =>
      status().then((now) => (now.applied >= sinks.length ? now : undefined)),
    )

    const plain = await (await this.connect()).client()
    if (campaign === undefined) await this.writeScratchKey(plain)
    const aims = await Promise.all(started.keys.map((key) => aimAt(plain, key)))
    const began = performance.now()
    const deadline = began + budgetMs
    const storm = new Storm(clients, aims, perSec, deadline)
    this.cleanUps.push({ run: () => storm.stop(), leftover: 'Some reads did not end' })

    const primaries = (this.connections[0] as Deployment).shards.length
    const enter = (stage: string): Promise<Drill> => server.call('PUT', path, { stage })
    const scene = { sinks, storm, primaries, began, deadline, signal, status, enter, onCheck }
    const checks = await new Stages(scene, started).run()
    const passed = checks.every(({ outcome }) => outcome !== 'failed')
    return {
      ...plan,
      deployment,
      passed,
      checks,
      reads: storm.reads,
      elapsedMs: Math.round(performance.now() - began),
    }
  }

  private async connect(): Promise<Deployment> {
    const redis = await connect(this.options.url, this.options.connection)
    this.connections.push(redis)
    return redis
  }

  private async attachAgents(): Promise<Client[]> {
    const { server, agentToken: token, deployment, agents } = this.options
    const clients: Client[] = []
    while (clients.length < agents) {
      const client = await (await this.connect()).client()
      const sink = attach(client, {
        server: { url: server.url, token, service: serviceOf(this.id), deployment },
      })
      // A warning is shown with the check that it explains.
      sink.on('warning', noop).fallback('*', () => 0)
      this.sinks.push(sink)
      clients.push(client)
    }
    return clients
  }

  private async joined<Result>(signal: AbortSignal, ask: () => Promise<Result | undefined>): Promise<Result> {
    for (const end = performance.now() + JOIN_MS; performance.now() < end; ) {
      signal.throwIfAborted()
      const result = await ask()
      if (result !== undefined) return result
      await sleep(POLL_MS)
    }
    const [warning] = this.sinks.flatMap((sink) => sink.stats().warnings)
    const cause = warning ? ` ${warning.message} ${warning.remedy}` : ''
    throw new HeatsinkError(
      'CONNECT_FAILED',
      `The drill's agents did not get their rules from the server, so no read was sent.${cause}`,
    )
  }

  private async writeScratchKey(client: Client): Promise<void> {
    const key = scratchKeyOf(this.id)
    try {
      await client.set(key, 'drill', 'PX', this.options.budgetMs + SCRATCH_GRACE_MS)
      this.cleanUps.push({
        run: () => client.del(key),
        leftover: `${key} was not deleted, and expires by itself`,
      })
    } catch (error) {
      // A user who may not write can still read a key that is missing.
      if ((error as Error).name !== 'ReplyError') throw error
    }
  }
}
