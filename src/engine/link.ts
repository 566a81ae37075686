import type { CommandSpec, ReadSpec } from '../redis/commands.ts'
import type { Argument, Key } from '../redis/key.ts'
import type { Primary } from '../redis/tags.ts'

/** Exactly one of these is set. A raw reply is made of Buffers, numbers, nulls and arrays of them. */
export type Done = (error: Error | undefined, raw?: unknown) => void

/**
 * - `queued`: as the application's own read would go, behind anything that the client still holds back.
 * - `ordered`: the same, but any command, and never to a replica.
 * - `ahead`: routed by the client, redirections and all, but at once.
 * - `primary`: at once, to the key's primary and nowhere else. A redirection comes back as an error.
 */
export type Route = 'queued' | 'ordered' | 'ahead' | 'primary'

/** One way that an application asks for a read: a command, and the shape that it wants the reply in. */
export interface Form {
  /** Distinct for each form. */
  readonly id: string
  readonly spec: CommandSpec & { read: ReadSpec }
  /** Strings are returned as Buffers. */
  readonly binary: boolean
  /** The client returns this command's reply as it is, without a transformer. */
  isPlain(): boolean
  /** The client sends the arguments as they are given. The application can change that after `attach`. */
  keepsArguments(): boolean
  /** The value that the client would have returned. It may keep parts of `raw`. */
  decode(raw: unknown, key: Key): unknown
}

/** A connection of Heatsink's own to one node, with the application's credentials. It never reconnects. */
export interface SideConnection {
  call(name: string, ...args: Argument[]): Promise<unknown>
  close(): void
}

export interface SideListener {
  /** The payload of a pub/sub message. */
  message(payload: unknown): void
  closed(): void
}

/** All that the engine knows about the application's connection. An adapter implements it for one client. */
export interface Link {
  readonly clustered: boolean
  /** What the client puts before the names that the application gives. */
  readonly keyPrefix: string
  /** Marks raw replies whose shape is this client's own, so that copies of them serve no other. */
  readonly dialect?: string
  /** Connected, and in a state where the bare client would send a read. */
  isReady(): boolean
  /** The address of the key's primary. */
  nodeOf(key: Key): string
  /** By the live slot map. The same array until that changes. */
  primaries(): readonly Primary[]
  /** A command sent to the key's primary now would come after everything that the application has issued. */
  isDrained(key: Key): boolean
  /** `key` only routes. `args` are sent as they are. `done` is called once, and never throws. */
  send(route: Route, key: Key, name: string, args: readonly Argument[], done: Done): void
  /** Lets the commands sent by `task` share socket writes. */
  together(task: () => void): void
  /** Calls `send` when hot reads have gathered for long enough. Without it, that is at the end of the turn. */
  gather?(send: () => void): void
  /** A read that was held back now could reach Redis ahead of an earlier write, so it must go at once. */
  wouldOvertake?(): boolean
  /** Redis answered with an error or the client gave up part of a batch, as against a lost connection. */
  isRefusal(error: Error): boolean
  /** The client would have sent a command again after this error, had it not gone by the `primary` route. */
  wouldRetry(error: Error): boolean
  /** The ordinary form of a read, for values that are loaded before the application asks. */
  formOf(name: string): Form | undefined
  /** The same read as the application's own calls make it, where the client's options change its shape. */
  asCalled?(form: Form): Form
  open(node: string, listener: SideListener): SideConnection
}

/** A step of Heatsink's own was given up because the key or the connection changed. Nothing is wrong. */
export const OVERTAKEN: Error = new Error('The key or the connection changed meanwhile')

export function request(
  link: Link,
  route: Route,
  key: Key,
  name: string,
  args: readonly Argument[],
): Promise<unknown> {
  return new Promise((resolve, reject) => {
    link.send(route, key, name, args, (error, raw) => (error ? reject(error) : resolve(raw)))
  })
}
