import type { Socket } from 'node:net'
import { noop } from '../../base/noop.ts'
import type { Done, Form, Link, Route, SideConnection, SideListener } from '../../engine/link.ts'
import { commandSpec } from '../../redis/commands.ts'
import { type Argument, type Key, toArgument, toKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import type { Primary } from '../../redis/tags.ts'
import { withPrefix } from '../adapter.ts'
import type { Method } from '../hooks.ts'
import { NO_NODE, SlotMap } from '../slot-map.ts'
import { Forms } from './forms.ts'
import { dropTraced, onSettled } from './settle.ts'
import { openSide } from './side.ts'
import {
  addressOf,
  type Client,
  type Command,
  type CommandClass,
  commandClassOf,
  isCluster,
} from './types.ts'

/** Sends the engine's commands through an ioredis client. */
export class IoredisLink implements Link {
  readonly clustered: boolean
  readonly keyPrefix: string
  readonly Command: CommandClass
  /** Heatsink's own commands, whose replies stay raw. */
  readonly OwnCommand: CommandClass
  readonly forms: Forms
  readonly slotMap: SlotMap
  /** The application has asked the client to close, and the bare client would send no more reads. */
  closing = false
  /** The own command that takes the place of the next one to enter an automatic pipeline. */
  standIn: Command | undefined
  readonly client: Client
  /** The client's automatic pipelines take a `standIn`. */
  private readonly hooked: boolean
  private readonly address: string
  private corked: Set<Socket> | undefined

  constructor(client: Client, hooked: boolean) {
    this.hooked = hooked
    this.client = client
    this.clustered = isCluster(client)
    this.address = addressOf(client)
    this.keyPrefix = toKey(client.options.keyPrefix ?? '')
    this.slotMap = new SlotMap(
      this,
      () => (isCluster(client) && client.slots.length > 0 ? client.slots : undefined),
      (slot) => (isCluster(client) ? client.slots[slot]?.[0] : undefined),
    )
    this.Command = commandClassOf(client)
    this.OwnCommand = class OwnCommand extends this.Command {
      override transformReply(raw: unknown): unknown {
        return raw
      }
    }
    this.forms = new Forms(this.Command, (key) => {
      const connection = this.connectionFor(key)
      return connection?.condition ?? connection?.options
    })
  }

  isReady(): boolean {
    const { client } = this
    return client.status === 'ready' && !this.closing && client.mode !== 'subscriber'
  }

  nodeOf(key: Key): string {
    const { client } = this
    return isCluster(client) ? (client.slots[slotOf(key)]?.[0] ?? NO_NODE) : this.address
  }

  primaries(): readonly Primary[] {
    return this.slotMap.primaries()
  }

  isDrained(key: Key): boolean {
    // Reads that go to replicas are in no order with the primary, which may also hold newer values.
    if (this.clustered && (this.client.options.scaleReads ?? 'master') !== 'master') return false
    return !this.hasQueued() && this.isReady() && this.connectionTo(this.nodeOf(key))?.status === 'ready'
  }

  send(route: Route, key: Key, name: string, args: readonly Argument[], done: Done): void {
    const command = new this.OwnCommand(name, args, { replyEncoding: null })
    if (route === 'ordered' && this.clustered) {
      // ioredis sends a command to a replica only if it finds the name, in lower case, among the read-only ones.
      command.name = name.toUpperCase()
      command.slot = slotOf(key)
    }
    const queued = (route === 'queued' || route === 'ordered') && this.enqueue(command, key)
    if (queued) {
      queued.then((raw) => done(undefined, raw), done)
      return
    }
    const primary = route === 'primary' || this.corked ? this.connectionTo(this.nodeOf(key)) : undefined
    const target = route === 'primary' ? primary : this.client
    if (!target) {
      done(new Error('No node serves the slot'))
      return
    }
    const socket = primary?.stream
    if (socket && this.corked && !this.corked.has(socket)) {
      this.corked.add(socket)
      socket.cork()
    }
    onSettled(command, (ok, outcome) => {
      if (ok) return done(undefined, outcome)
      command.promise.catch(noop)
      done(outcome as Error)
    })
    dropTraced(command, target.sendCommand(command))
  }

  together(task: () => void): void {
    if (this.corked) {
      task()
      return
    }
    const corked = new Set<Socket>()
    this.corked = corked
    try {
      task()
    } finally {
      this.corked = undefined
      for (const socket of corked) socket.uncork()
    }
  }

  isRefusal(error: Error): boolean {
    return error.name === 'ReplyError' || error.name === 'AbortError'
  }

  wouldRetry(error: Error): boolean {
    return this.clustered && error.message === 'Connection is closed.'
  }

  formOf(name: string): Form | undefined {
    const binary = name.endsWith('Buffer')
    return this.forms.get(binary ? name.slice(0, -'Buffer'.length) : name, binary)
  }

  open(node: string, listener: SideListener): SideConnection {
    return openSide(this.connectionTo(node), listener)
  }

  /** A key as the client would send it. */
  prefixed(name: Argument): Argument {
    return withPrefix(this.client.options.keyPrefix, name)
  }

  /**
   * Puts a command behind those in the automatic pipeline, if there are any. Only the client's own methods know
   * which pipeline that is, so a harmless one is called with the key, and `standIn` takes its command's place.
   */
  enqueue(command: Command, key: Key): Promise<unknown> | undefined {
    const { client } = this
    if (!this.hooked || !this.hasQueued()) return undefined
    const prefix = toKey(client.options.keyPrefix ?? '')
    const isRead = commandSpec(command.name).read !== undefined && command.name === command.name.toLowerCase()
    const ignored = client.options.autoPipeliningIgnoredCommands
    if (ignored?.includes(command.name) || ignored?.includes(isRead ? 'exists' : 'evalsha')) return undefined
    if (this.clustered && !key.startsWith(prefix)) return undefined
    this.standIn = command
    const name = toArgument(key.slice(prefix.length))
    return isRead
      ? builtinMethod(client, 'exists').call(client, name)
      : builtinMethod(client, 'evalsha').call(client, name, 1, name)
  }

  /** A connection whose options and protocol decide the shape of a reply for this key. */
  connectionFor(key: Key): Client | undefined {
    const { client } = this
    const own = this.connectionTo(this.nodeOf(key))
    if (!isCluster(client) || own?.condition) return own
    return client.nodes().find(({ condition }) => condition) ?? own ?? client.nodes()[0]
  }

  private connectionTo(node: string): Client | undefined {
    const { client } = this
    return isCluster(client) ? client.connectionPool.getInstanceByKey(node) : client
  }

  private hasQueued(): boolean {
    return this.client.options.enableAutoPipelining === true && this.client.autoPipelineQueueSize > 0
  }
}

/** A command method as ioredis defines it, whatever has been put over it. */
function builtinMethod(client: Client, name: string): Method {
  let holder = client
  while (!Object.hasOwn(holder, 'createBuiltinCommand')) holder = Object.getPrototypeOf(holder)
  return Reflect.get(holder, name)
}
