import type { Argument } from '../../redis/key.ts'
import type { Method } from '../hooks.ts'

/** The parts of node-redis 5 and 6 that the adapter relies on. The application's own copy is used, never imported. */

/** By the first byte of a RESP type, the class that the application wants it as. */
export type TypeMapping = Readonly<Record<number, unknown>>

export interface Options {
  typeMapping?: TypeMapping | undefined
  abortSignal?: AbortSignal | undefined
  timeout?: number | undefined
  asap?: boolean | undefined
  rejectInFlight?: boolean | undefined
  cache?: boolean | undefined
  chainId?: symbol | undefined
}

/** A command's name and then its arguments. */
export type Line = readonly Argument[]

export interface Parser {
  readonly redisArgs: Line
  readonly firstKey?: Argument | undefined
  readonly preserve?: unknown
}

export type Transform = (reply: unknown, preserve?: unknown, typeMapping?: TypeMapping) => unknown

export interface Queued {
  args: Line
}

/** What a client, a pool, a cluster and a Sentinel client have in common. */
export interface Client {
  /** The instance. The application holds objects that inherit from it, each with its own options. */
  readonly _self: this
  readonly _commandOptions?: Options
  /** Sentinel's name for them. */
  readonly commandOptions?: Options
  readonly _keyPrefix?: Argument
  readonly clientSideCache?: unknown
  readonly isOpen: boolean
  readonly isReady?: boolean
  readonly GET: Method
}

/** A plain client: one connection. The other kinds lend theirs to a task. */
export interface Connection extends Client {
  readonly options: {
    socket?: { host?: string; port?: number; path?: string }
    commandsQueueMaxLength?: number
  }
  readonly isWatching: boolean
  readonly isPubSubActive: boolean
  sendCommand(line: Line, options?: Options): Promise<unknown>
  _executeCommand(
    command: unknown,
    parser: Parser,
    options?: Options,
    transform?: Transform,
  ): Promise<unknown>
  _executeScript(script: unknown, parser: Parser, options?: Options, transform?: Transform): Promise<unknown>
  _executeMulti(commands: readonly Queued[], ...rest: unknown[]): Promise<unknown[]>
  _executePipeline(commands: readonly Queued[], ...rest: unknown[]): Promise<unknown[]>
  _getQueue?(): { decoder: object }
  withCommandOptions(options: Options | undefined): Connection
  duplicate(overrides: object): Connection
  connect(): Promise<unknown>
  subscribe(channel: Argument, listener: (message: unknown) => void, asBuffers: true): Promise<void>
  unwatch(): Promise<unknown>
  on(event: 'error' | 'end', listener: () => void): unknown
  unref(): void
  destroy(): void
}

/** A cluster hands over the options again, with what it has added for a redirection. */
export type Task<T = unknown> = (connection: Connection, options?: Options) => Promise<T>

export interface Pool extends Client {
  readonly isClosing: boolean
  execute(task: Task): Promise<unknown>
}

export interface Sentinel extends Client {
  _execute(readonly: boolean, task: Task): Promise<unknown>
  getMasterNode(): { host: string; port: number } | undefined
  getReplicaNodes(): Map<unknown, number>
}

export interface ClusterNode {
  readonly address: string
  readonly client?: Connection
}

export interface Cluster extends Client {
  readonly _options: {
    useReplicas?: boolean
    defaults?: { commandOptions?: Options; commandsQueueMaxLength?: number }
  }
  readonly _slots: {
    readonly slots: readonly ({ master: ClusterNode } | undefined)[]
    readonly nodeByAddress: ReadonlyMap<string, ClusterNode>
    nodeClient(node: ClusterNode): Promise<Connection>
  }
  /** node-redis 6, where `_execute` takes a parser in place of a key. */
  readonly _executeWithPolicies?: Method
  _execute(routing: unknown, readonly: boolean, options: Options | undefined, task: Task): Promise<unknown>
}

export function addressOf({ options: { socket } }: Connection): string {
  return socket?.path ?? `${socket?.host ?? 'localhost'}:${socket?.port ?? 6379}`
}

/** The options of the commands that are called on this object. */
export function optionsOf(client: Client): Options | undefined {
  return client.commandOptions ?? client._commandOptions
}
