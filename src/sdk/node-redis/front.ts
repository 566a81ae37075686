import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import type { Tap } from './tap.ts'
import { addressOf, type Client, type Connection, type Options, type Task } from './types.ts'

/** How the commands of a task are to be sent, once it has its connection. */
export interface Pass {
  unlink?: boolean
  /** Past the client's own cache. */
  direct?: boolean
}

export const AS_IS: Pass = {}

/** Counts a write until `send` calls the function that it is given, or until it settles without doing so. */
export function counting(
  front: Front,
  count: 'queuedWrites' | 'unroutedWrites',
  send: (reached: () => void) => Promise<unknown>,
): Promise<unknown> {
  let waiting = true
  const reached = (): void => {
    if (waiting) front[count]--
    waiting = false
  }
  front[count]++
  const reply = send(reached)
  return waiting ? reply.finally(reached) : reply
}

/** What differs between a plain client, a pool, a cluster and a Sentinel client. */
export abstract class Front<Self extends Client = Client> {
  readonly self: Self
  /** node-redis 6 or later. */
  readonly isModern: boolean
  readonly clustered: boolean = false
  /** A connection that the application borrows is its alone, so a WATCH on it concerns no other command. */
  readonly lends: boolean = false
  /** It closes connections that it no longer needs, which says nothing of their server. */
  readonly closesIdle: boolean = false
  /** It takes a moment to hand a command to its connection, and `close()` does not wait for that. */
  readonly handsOverLater: boolean = false
  /** `withTypeMapping` changes the options of the client itself, and not only those of the view that it gives. */
  readonly optionsChange: boolean = false
  /** Writes that wait for a connection, and that a command of a later turn would get ahead of. */
  queuedWrites = 0
  /** Writes that are still being split by slot, and that a command of one key would get ahead of. */
  unroutedWrites = 0
  /** The connection that was last seen to lead to a primary. Pools and Sentinel keep their options to themselves. */
  specimen: Connection | undefined
  /** Set while a command that the engine knows of is being handed to node-redis. */
  passing: Pass | undefined
  /** Told of each connection that a task gets. */
  onConnection: ((connection: Connection) => void) | undefined

  constructor(self: Self) {
    this.self = self
    this.isModern = '_keyPrefix' in self
  }

  /** The options that a connection applies where a command has none. */
  get defaults(): Options | undefined {
    return this.specimen?._commandOptions
  }

  get knowsDefaults(): boolean {
    return this.specimen !== undefined
  }

  /** Some reads may go to replicas. */
  get usesReplicas(): boolean {
    return false
  }

  /** The client's table of slots, if it has one. */
  get slots(): unknown {
    return undefined
  }

  ownerOf(_slot: number): string | undefined {
    return undefined
  }

  /** The name that `nodeOf` gives the connection's server. */
  addressOf(connection: Connection): string {
    return addressOf(connection)
  }

  abstract isReady(): boolean

  abstract nodeOf(key: Key): string

  /** Gives the task the connection that the client would choose, in its turn. */
  protected abstract dispatch(key: Key, readonly: boolean, task: Task): Promise<unknown>

  /** Shows the tap the application's commands. Returns what undoes anything beyond `hooks`. */
  abstract hook(hooks: Hooks, tap: Tap): (() => void) | undefined

  /** Commands sent to the key's primary now run next, in order, and none is turned away for want of room. */
  isDrained(_key: Key): boolean {
    return this.isReady() && !this.usesReplicas && !this.specimen?.options.commandsQueueMaxLength
  }

  /** The error is one after which the client runs a task again. */
  retries(_error: Error): boolean {
    return false
  }

  /** A connection to the node, to model another on. */
  modelFor(_node: string): Promise<Connection | undefined> {
    const { specimen } = this
    if (specimen?.isOpen) return Promise.resolve(specimen)
    return this.run('', false, async (connection) => connection) as Promise<Connection>
  }

  /** Runs a task that the engine already knows of. */
  run(key: Key, readonly: boolean, task: Task): Promise<unknown> {
    return this.during(AS_IS, () => this.dispatch(key, readonly, this.known(task, AS_IS)))
  }

  /** The task, such that its connection does not show its command to the engine again. */
  known<T>(task: Task<T>, pass: Pass): Task<T> {
    return (connection, options) => {
      this.saw(connection)
      return this.during(pass, () => task(connection, options))
    }
  }

  /** The task, such that its connection shows its commands to the engine as they come. */
  unknown(task: Task): Task {
    return (connection, options) => {
      this.saw(connection)
      return task(connection, options)
    }
  }

  during<T>(pass: Pass, step: () => T): T {
    const before = this.passing
    this.passing = pass
    try {
      return step()
    } finally {
      this.passing = before
    }
  }

  saw(given: Connection | undefined): void {
    // A sink on a dedicated client tries each task on a stand-in, which has no `_self`.
    const connection = given?._self
    if (!connection || connection === this.specimen) return
    if (this.leadsToPrimary(connection)) this.specimen = connection
    this.onConnection?.(connection)
  }

  protected leadsToPrimary(_connection: Connection): boolean {
    return true
  }
}
