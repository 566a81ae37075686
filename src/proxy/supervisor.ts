import cluster, { type Worker } from 'node:cluster'
import { setTimeout as sleep } from 'node:timers/promises'
import { type DirectiveMessage, olderBy } from '../agent/to-agent.ts'
import { noop } from '../base/noop.ts'
import type { Address } from '../inspect/connect/url.ts'
import type { Policy } from '../policy/policy.ts'
import { Channel } from './channel.ts'
import type { ProxyOptions } from './proxy.ts'
import type { SupervisorCalls, WorkerCalls, WorkerSettings } from './worker.ts'

/** Writes wait for every worker, so one that stays silent for this long is replaced. */
const ANSWER_MS = 5000
const RESTART_MS = 1000

type Member = { worker: Worker; channel: Channel<WorkerCalls> }

/** Runs several workers on one port, by starting this same program again, and replaces one that dies. */
export class Supervisor {
  address!: Address
  private readonly settings: WorkerSettings
  private readonly log: ProxyOptions['log']
  private readonly members = new Map<number, Member>()
  private policy: Policy
  /** The latest from the server, for a worker that starts while the server is down. */
  private directed: { directive: DirectiveMessage; at: number } | undefined
  private stopping = false

  static async start(
    { policy, log, ...settings }: WorkerSettings & Pick<ProxyOptions, 'policy' | 'log'>,
    workers: number,
  ): Promise<Supervisor> {
    const supervisor = new Supervisor(settings, policy, log)
    const started = await Promise.allSettled(
      Array.from({ length: workers }, (_, index) => supervisor.launch(index)),
    )
    const failed = started.find((it) => it.status === 'rejected')
    if (!failed) return supervisor
    await supervisor.drain()
    throw failed.reason
  }

  private constructor(settings: WorkerSettings, policy: Policy, log: ProxyOptions['log']) {
    this.settings = settings
    this.policy = policy
    this.log = log
  }

  setPolicy(policy: Policy): void {
    this.policy = policy
    void this.askAll((channel) => channel.call('setPolicy', policy.input))
  }

  metrics(): Promise<object[][]> {
    return this.askAll((channel, index) => channel.call('metrics', index))
  }

  async drain(): Promise<void> {
    this.stopping = true
    await Promise.all([...this.members.values()].map(({ channel }) => channel.call('drain').catch(noop)))
    for (const worker of Object.values(cluster.workers ?? {})) worker?.process.kill('SIGKILL')
  }

  private async launch(index: number): Promise<void> {
    const worker = cluster.fork({ HEATSINK_PROXY_WORKER: '1' }).on('error', noop)
    const exited = new Promise<void>((resolve) => worker.process.once('exit', () => resolve()))
    const channel = await new Promise<Channel<WorkerCalls>>((resolve, reject) => {
      const calls: SupervisorCalls = {
        loaded: () => resolve(made),
        log: this.log,
        directed: (directive) => {
          this.directed = { directive, at: performance.now() }
          void this.askAll((other) => other.call('adopt', directive), index)
        },
        drop: (changed) => this.askAll((other) => other.call('drop', changed), index),
        hotKeys: async (user) => (await this.askAll((other) => other.call('hotKeys', user), index)).flat(),
      }
      const made = new Channel<WorkerCalls>(worker.process, calls)
      void exited.then(() => reject(new Error('A worker exited as it started')))
    })
    // A member before it listens, so that it misses no write.
    this.members.set(index, { worker, channel })
    worker.process.once('exit', () => this.members.delete(index))
    this.address = await channel.call('start', this.settings, this.policy.input).catch(async (error) => {
      worker.process.kill('SIGKILL')
      await exited
      throw error
    })
    const { directed } = this
    if (directed)
      channel.call('adopt', olderBy(directed.directive, performance.now() - directed.at)).catch(noop)
    void exited.then(() => this.replace(index))
  }

  private async replace(index: number): Promise<void> {
    for (let why = 'it exited'; !this.stopping; await sleep(RESTART_MS)) {
      this.log('error', `Starting worker ${index} again: ${why}.`)
      try {
        return await this.launch(index)
      } catch (error) {
        why = (error as Error).message
      }
    }
  }

  /** A worker that has exited gives no answer, and has no memory left to be stale. */
  private async askAll<T>(
    ask: (channel: Channel<WorkerCalls>, index: number) => Promise<T>,
    except?: number,
  ): Promise<T[]> {
    const answers = [...this.members]
      .filter(([index]) => index !== except)
      .map(([index, { worker, channel }]) => {
        const patience = setTimeout(() => worker.process.kill('SIGKILL'), ANSWER_MS)
        return ask(channel, index).finally(() => clearTimeout(patience))
      })
    return (await Promise.allSettled(answers)).flatMap((it) => (it.status === 'fulfilled' ? [it.value] : []))
  }
}
