import type { EventEmitter } from 'node:events'
import type { Socket } from 'node:net'
import type { Argument } from '../../redis/key.ts'
import type { Method } from '../hooks.ts'
import type { PipelineResult } from '../results.ts'

/** The parts of ioredis 5 and 6, and of its fork iovalkey, that the adapter relies on. The application's own copy is used, never imported. */

export interface Command {
  name: string
  args: Argument[]
  promise: Promise<unknown>
  replyEncoding?: string | null
  pipelineIndex?: number
  slot?: number
  resolve(raw: unknown): unknown
  reject(error: Error): void
  transformReply(raw: unknown): unknown
  /** ioredis 6: the protocol decides the shape of some replies. */
  setReplyContext?(context: unknown): void
}

export interface CommandClass {
  new (name: string, args: readonly Argument[], options: { replyEncoding: string | null }): Command
  _transformer: { argument: Record<string, unknown>; reply: Record<string, unknown> }
}

export interface Pipeline {
  readonly length: number
  readonly promise: Promise<unknown>
  _queue: Command[]
  /** MULTIs whose `exec()` has not been called yet. */
  _transactions: number
  nodeifiedPromise?: boolean
  resolve(results: PipelineResult[]): void
  reject(error: Error): void
  sendCommand(command: Command): unknown
  exec(callback?: unknown): Promise<unknown>
}

/** A `Redis` (standalone, Sentinel, or one node of a cluster) or a `Cluster`. */
export interface Client extends EventEmitter {
  status: string
  isCluster?: boolean
  isPipeline?: boolean
  mode?: string
  options: {
    host?: string
    port?: number
    path?: string
    name?: string
    sentinels?: unknown
    keyPrefix?: string | Buffer
    stringNumbers?: boolean
    replyMapping?: string
    scaleReads?: unknown
    /** On a node of a cluster: the client takes it for a replica. */
    readOnly?: boolean
    enableAutoPipelining?: boolean
    autoPipeliningIgnoredCommands?: string[]
  }
  condition?: { protocol?: number; watching?: boolean; select?: number }
  stream?: Socket
  /** The commands that are waiting for a reply. */
  commandQueue?: { length: number }
  readonly autoPipelineQueueSize: number
  _autoPipelines: Map<string, Pipeline>
  sendCommand(command: Command, stream?: unknown, node?: unknown): unknown
  createBuiltinCommand(name: string): { string: Method }
  duplicate(options: object): Client
  callBuffer(name: string, ...args: Argument[]): Promise<unknown>
  disconnect(): void
}

export interface Cluster extends Client {
  /** The addresses that serve each slot, primary first. */
  slots: (string[] | undefined)[]
  connectionPool: { getInstanceByKey(address: string): Client | undefined }
  nodes(): Client[]
}

export function isIoredis(client: unknown): client is Client {
  const candidate = client as Partial<Client> | null | undefined
  return (
    typeof candidate?.sendCommand === 'function' &&
    typeof candidate.createBuiltinCommand === 'function' &&
    typeof candidate.duplicate === 'function' &&
    candidate._autoPipelines instanceof Map
  )
}

export function isCluster(client: Client): client is Cluster {
  return client.isCluster === true
}

export function addressOf({ options }: Client): string {
  return options.sentinels ? `sentinel:${options.name}` : (options.path ?? `${options.host}:${options.port}`)
}

/** The class of this copy's commands, which `Cluster` does not expose. */
export function commandClassOf(client: Client): CommandClass {
  const receiver = { options: {}, sendCommand: (command: Command) => command }
  return client.createBuiltinCommand('ping').string.call(receiver).constructor
}
