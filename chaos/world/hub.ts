import { randomUUID } from 'node:crypto'
import { freePort, HOST } from '../../src/demo/servers/ports.ts'
import { now } from '../history.ts'
import { PRIVATE_TEXT } from '../keys.ts'
import type { Child } from './child.ts'
import { waitFor } from './nodes.ts'
import type { Wire, World } from './world.ts'

const ANSWER_MS = 10_000

/** `heatsink serve`, and the relay by which its agents reach it. */
export class Hub {
  readonly token = randomUUID()
  readonly wire: Wire
  process!: Child
  private readonly world: World
  private readonly port: number

  static async open(world: World): Promise<Hub> {
    const port = await freePort()
    return new Hub(world, port, await world.wireTo(port))
  }

  private constructor(world: World, port: number, wire: Wire) {
    this.world = world
    this.port = port
    this.wire = wire
  }

  get agentUrl(): string {
    return `http://${HOST}:${this.wire.port}`
  }

  async start(): Promise<void> {
    const options = ['--listen', `${HOST}:${this.port}`, '--data', `${this.world.setting.folder}/server`]
    this.process = await this.world.startCommand('server', ['serve', ...options])
  }

  /** Gives every agent a new policy, which changes nothing for the load's keys. */
  async publish(): Promise<void> {
    const { version } = await this.call<{ version: number }>('GET', '/api/policy')
    const text = JSON.stringify({ rules: [{ match: `unused:${version}:*`, maxStale: '1s' }] })
    await this.call('PUT', '/api/policy', { text, baseVersion: version })
  }

  /** Resolves once every application and worker reports to it again. */
  async inTouch(agents: number): Promise<void> {
    const listed = () => this.call<unknown[]>('GET', '/api/agents')
    await waitFor(`${agents} agents on the server`, async () => (await listed()).length === agents)
    const hotKeys = await waitFor('hot keys on the server', async () => {
      const keys = await this.call<unknown[]>('GET', '/api/hot-keys')
      return keys.length > 0 ? keys : undefined
    })
    if (JSON.stringify(hotKeys).includes(PRIVATE_TEXT))
      this.world.setting.findings.add('value-in-log', now(), "the server's hot keys hold a value")
  }

  private async call<Result>(method: string, path: string, body?: object): Promise<Result> {
    const response = await fetch(`http://${HOST}:${this.port}${path}`, {
      method,
      headers: { authorization: `Bearer ${this.token}`, ...(body && { 'content-type': 'application/json' }) },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(ANSWER_MS),
    })
    if (!response.ok) throw new Error(`${method} ${path} gave ${response.status}: ${await response.text()}`)
    return (await response.json()) as Result
  }
}
