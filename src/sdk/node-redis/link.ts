import type { Done, Form, Link, Route, SideConnection, SideListener } from '../../engine/link.ts'
import { commandSpec } from '../../redis/commands.ts'
import { isReplyError } from '../../redis/errors.ts'
import { type Argument, type Key, toKey } from '../../redis/key.ts'
import type { Primary } from '../../redis/tags.ts'
import { SlotMap } from '../slot-map.ts'
import { Forms } from './forms.ts'
import { AS_IS, type Front } from './front.ts'
import { RAW } from './shapes.ts'
import { openSide } from './side.ts'
import { type Connection, type Line, type Options, optionsOf, type Task } from './types.ts'

/** Commands for one primary that must run on one connection, one after the other. */
interface Chain {
  key: Key
  node: string
  lines: Line[]
  dones: Done[]
}

/** Sends the engine's commands through a node-redis client of any kind. */
export class NodeRedisLink implements Link {
  readonly clustered: boolean
  readonly keyPrefix: string
  readonly dialect = 'n'
  readonly front: Front
  readonly forms: Forms
  readonly slotMap: SlotMap
  /** The client's own options, with raw replies. */
  readonly options: Options
  /**
   * Borrowed connections whose calls are at the gate, with how many. The gate may need to ask Redis, and
   * would wait for ever if the borrower held the only connection.
   */
  readonly idleLeases: Map<Connection, number> = new Map()
  /** The reply to the latest command. Those before it have been handed to their connections by then. */
  lastReply: Promise<unknown> = Promise.resolve()
  private chaining = false
  private chain: Chain | undefined

  constructor(front: Front) {
    this.front = front
    this.clustered = front.clustered
    this.keyPrefix = toKey(front.self._keyPrefix ?? '')
    this.forms = new Forms(front)
    this.slotMap = new SlotMap(
      this,
      () => front.slots,
      (slot) => front.ownerOf(slot),
    )
    this.options = { ...optionsOf(front.self), typeMapping: RAW, abortSignal: undefined, asap: false }
  }

  isReady(): boolean {
    return this.front.isReady()
  }

  nodeOf(key: Key): string {
    return this.front.nodeOf(key)
  }

  primaries(): readonly Primary[] {
    return this.slotMap.primaries()
  }

  isDrained(key: Key): boolean {
    return this.front.isDrained(key)
  }

  wouldOvertake(): boolean {
    return this.front.queuedWrites > 0
  }

  send(route: Route, key: Key, name: string, args: readonly Argument[], done: Done): void {
    const line = [name, ...args]
    if (route === 'primary') {
      const node = this.nodeOf(key)
      if (this.chain?.node !== node) this.sendChain()
      this.chain ??= { key, node, lines: [], dones: [] }
      this.chain.lines.push(line)
      this.chain.dones.push(done)
      if (!this.chaining) this.sendChain()
      return
    }
    this.sendChain()
    const readonly = route !== 'ordered' && this.front.usesReplicas && commandSpec(name).read !== undefined
    const task: Task = (connection, added) =>
      connection.sendCommand(line, added ? { ...this.options, ...added } : this.options)
    const reply = route === 'queued' ? this.front.run(key, readonly, task) : this.run(key, readonly, task)
    reply.then((raw) => done(undefined, raw), done)
    this.lastReply = reply
  }

  /** node-redis gathers socket writes by itself. What it does not do is keep commands on one connection. */
  together(task: () => void): void {
    const outer = this.chaining
    this.chaining = true
    try {
      task()
    } finally {
      this.chaining = outer
      if (!outer) this.sendChain()
    }
  }

  isRefusal(error: Error): boolean {
    return isReplyError(error)
  }

  wouldRetry(error: Error): boolean {
    return this.front.retries(error)
  }

  formOf(name: string): Form | undefined {
    return this.forms.named(name)
  }

  asCalled(form: Form): Form {
    return this.forms.asCalled(form)
  }

  open(node: string, listener: SideListener): SideConnection {
    return openSide(this.front.modelFor(node), this.front.isModern, listener)
  }

  private run(key: Key, readonly: boolean, task: Task): Promise<unknown> {
    const [lease] = this.idleLeases.size > 0 ? this.idleLeases.keys() : []
    return lease ? this.front.during(AS_IS, () => task(lease)) : this.front.run(key, readonly, task)
  }

  /** The task never fails, so the client neither redirects nor repeats it. */
  private sendChain(): void {
    const { chain } = this
    if (!chain) return
    this.chain = undefined
    const { key, lines, dones } = chain
    // An `asap` command does not cut into a chain. If EXEC alone timed out, the connection would stay in MULTI.
    const options: Options = { ...this.options, chainId: Symbol('heatsink') }
    if (lines.some(([name]) => name === 'multi')) options.timeout = undefined
    const task: Task = (connection) =>
      Promise.allSettled(lines.map((line) => connection.sendCommand(line, options)))
    this.lastReply = this.run(key, false, task).then(
      (outcomes) => {
        for (const [index, outcome] of (outcomes as PromiseSettledResult<unknown>[]).entries()) {
          if (outcome.status === 'fulfilled') dones[index]?.(undefined, outcome.value)
          else dones[index]?.(outcome.reason)
        }
      },
      (error) => {
        for (const done of dones) done(error)
      },
    )
  }
}
