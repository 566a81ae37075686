import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { freePort, HOST } from '../../src/demo/servers/ports.ts'
import { PrivateServer } from '../../src/demo/servers/server.ts'
import { childrenOf } from '../../test/support/processes.ts'
import { startWire } from '../../test/support/wire.ts'
import { type AppPlan, LIBRARIES } from '../app/plan.ts'
import type { Merge } from '../check/merge.ts'
import type { Dice } from '../dice.ts'
import { ALL_REGISTERS, FIELD, firstValueOf, isRecord, ownRow, POLICY, ROWS } from '../keys.ts'
import type { Plant } from '../plants.ts'
import { App } from './app.ts'
import { Child, type Watch } from './child.ts'
import { Hub } from './hub.ts'
import { type Nodes, startNodes, waitFor } from './nodes.ts'
import { readSamples } from './sampling.ts'

export type Wire = Awaited<ReturnType<typeof startWire>>

export interface Setting extends Watch {
  folder: string
  merge: Merge
  dice: Dice
  rate: number
  plants: Plant[]
}

const CLI = new URL('../../src/cli/main.ts', import.meta.url)
const WORKERS = 2
/** The first of each library lives to the end, so that its memory can be judged. The last is there to be killed. */
const SDK_APPS = [...LIBRARIES, LIBRARIES[0]]

/** Everything that a run starts. All of it listens on loopback only. */
export class World {
  cluster!: Nodes
  proxy!: Child
  hub!: Hub
  /** The SDK's applications, and then the proxy's. */
  readonly apps: App[] = []
  /** For each SDK application, its relay to each node. */
  readonly wires: Map<PrivateServer, Wire>[] = []
  readonly rows: string[] = [...ROWS, ...[...SDK_APPS, 'nobody'].map((_, index) => ownRow(index))]
  readonly setting: Setting
  round = 0
  private database!: PrivateServer
  private proxyPort = 0
  private readonly stops: (() => Promise<unknown>)[] = []
  private readonly children = new Set<Child>()

  constructor(setting: Setting) {
    this.setting = setting
  }

  get sdkApps(): App[] {
    return this.apps.slice(0, SDK_APPS.length)
  }

  get agents(): number {
    return SDK_APPS.length + WORKERS
  }

  async startRedis(): Promise<void> {
    this.cluster = this.owned(await startNodes())
    this.database = this.owned(await PrivateServer.start())
    for (const key of ALL_REGISTERS) {
      const node = await this.cluster.primaryOf(key)
      const value = firstValueOf(key)
      await (isRecord(key) ? node.call('hset', key, FIELD, value) : node.call('set', key, value))
    }
  }

  async startProcesses(): Promise<void> {
    await writeFile(this.policyFile, JSON.stringify(POLICY))
    this.proxyPort = await freePort()
    this.hub = await Hub.open(this)
    await Promise.all([this.hub.start(), this.startProxy()])
    for (const [index, library] of SDK_APPS.entries()) {
      const wires = new Map<PrivateServer, Wire>()
      for (const node of this.cluster.nodes) wires.set(node, await this.wireTo(node.port))
      this.wires.push(wires)
      const relays = Object.fromEntries(Array.from(wires, ([node, wire]) => [node.port, wire.port]))
      this.startApp(index, {
        library,
        relays,
        databasePort: this.database.port,
        serverUrl: this.hub.agentUrl,
      })
    }
    this.startApp(SDK_APPS.length, { proxyPort: this.proxyPort })
    await Promise.all(this.apps.map(({ started }) => started))
  }

  startApp(index: number, via: AppPlan['via']): App {
    const { dice, rate, plants, merge } = this.setting
    const plan: AppPlan = {
      index,
      via,
      seed: dice.between(1, 2 ** 31),
      rate: rate / (SDK_APPS.length + 1),
      round: this.round,
      plants: index === 0 || 'proxyPort' in via ? plants : [],
    }
    const name = 'library' in via ? `app on ${via.library}` : 'app on the proxy'
    this.apps[index] = this.adopted(new App(name, plan, merge, this.setting, this.env))
    return this.apps[index]
  }

  async startProxy(): Promise<void> {
    const { url } = this.cluster.nodes[0] as PrivateServer
    const options = ['--listen', `${HOST}:${this.proxyPort}`, '--policy', this.policyFile]
    const fleet = ['--workers', String(WORKERS), '--server', this.hub.agentUrl]
    this.proxy = await this.startCommand('proxy', ['proxy', url, ...options, ...fleet])
  }

  /** Runs `heatsink`, and resolves once it listens. */
  async startCommand(name: string, args: string[]): Promise<Child> {
    const child = this.adopted(new Child(name, CLI, args, this.setting, this.env))
    await waitFor(`the ${name} to listen`, () => child.listening || !child.running)
    if (!child.running) throw new Error(`The ${name} did not start: ${child.output}`)
    return child
  }

  async wireTo(port: number): Promise<Wire> {
    return this.owned(await startWire(port, { record: false }))
  }

  /** The proxy's workers, oldest first, once it has all of them. */
  workers(): Promise<number[]> {
    return waitFor("the proxy's workers", () => {
      const children = childrenOf(this.proxy.pid)
      const sampled = new Set(readSamples(this.setting.sampling).map(({ pid }) => pid))
      const workers = [...sampled].filter((pid) => children.includes(pid))
      return workers.length === WORKERS ? workers : undefined
    })
  }

  async stop(): Promise<void> {
    await Promise.all(Array.from(this.children, (child) => child.kill()))
    await Promise.all(this.stops.map((stop) => stop()))
  }

  private get policyFile(): string {
    return join(this.setting.folder, 'policy.json')
  }

  private get env(): NodeJS.ProcessEnv {
    return { HEATSINK_TOKEN: this.hub.token }
  }

  private owned<T extends { stop(): Promise<unknown> }>(part: T): T {
    this.stops.push(() => part.stop())
    return part
  }

  private adopted<T extends Child>(child: T): T {
    this.children.add(child)
    void child.closed.then(() => this.children.delete(child))
    return child
  }
}
