import type { Settled } from '../../engine/engine.ts'
import type { CommandSpec } from '../../redis/commands.ts'
import type { Argument } from '../../redis/key.ts'
import { Hooks } from '../hooks.ts'
import type { Pass } from './front.ts'
import { single } from './intents.ts'
import type { Tap } from './tap.ts'
import type { Connection, Line, Options, Parser, Queued, Transform } from './types.ts'

/** One connection of a pool, a cluster or a Sentinel client, on which the application may call commands itself. */
export class Lease {
  readonly connection: Connection
  readonly address: string
  inMulti = false
  /** It may be on another db or user than the rest. */
  private changed = false
  private readonly tap: Tap

  constructor(tap: Tap, connection: Connection) {
    this.tap = tap
    this.connection = connection
    this.address = tap.front.addressOf(connection)
  }

  follow({ name }: CommandSpec): void {
    if (name === 'multi') this.inMulti = true
    else if (name === 'exec' || name === 'discard' || name === 'reset') this.inMulti = false
    else if (name === 'select' || name === 'hello') this.changed = true
  }

  /** Lets the gate use this connection meanwhile. Returns the function that ends that. */
  waitAtGate(): (() => void) | undefined {
    const { connection } = this
    const { idleLeases, front } = this.tap.link
    if (!front.lends || this.changed) return undefined
    idleLeases.set(connection, (idleLeases.get(connection) ?? 0) + 1)
    let waiting = true
    return () => {
      const others = (idleLeases.get(connection) ?? 0) - 1
      if (waiting && others > 0) idleLeases.set(connection, others)
      else if (waiting) idleLeases.delete(connection)
      waiting = false
    }
  }
}

/** Hooks each connection of the client, and tells the engine when one is lost. */
export class Connections {
  private readonly tap: Tap
  private readonly hooked = new Map<Connection, Hooks | undefined>()
  /** A WATCH or MULTI that is unanswered, and that the client may yet send on its next connection. */
  private unanswered: [name: string, args: readonly Argument[]] | undefined

  constructor(tap: Tap) {
    this.tap = tap
  }

  /** True also before any connection has been seen. */
  get mayBeUp(): boolean {
    for (const connection of this.hooked.keys()) if (connection.isReady) return true
    return this.hooked.size === 0
  }

  get anyWatching(): boolean {
    return [...this.hooked.keys()].some(({ isWatching }) => isWatching)
  }

  adopt(connection: Connection): void {
    if (this.hooked.has(connection) || !connection.isOpen) return
    const hooks = new Hooks(connection, false)
    this.hook(connection, hooks, new Lease(this.tap, connection))
    this.hooked.set(connection, hooks)
  }

  restore(): void {
    for (const hooks of this.hooked.values()) hooks?.restore()
    this.hooked.clear()
  }

  opening({ name }: CommandSpec, args: readonly Argument[]): Settled {
    const opening: Connections['unanswered'] = [name, args]
    this.unanswered = opening
    return () => {
      if (this.unanswered === opening) this.unanswered = undefined
    }
  }

  /** Without a lease, the connection is the client itself. */
  hook(connection: Connection, hooks: Hooks, lease?: Lease): void {
    this.hooked.set(connection, undefined)
    this.hookCommands(hooks, lease)
    this.hookBatches(hooks, lease)
    this.follow(connection, hooks, lease)
  }

  private hookCommands(hooks: Hooks, lease: Lease | undefined): void {
    const { tap } = this
    const { front } = tap
    hooks.add('sendCommand', (under) => {
      const send = (
        receiver: Connection,
        line: Line,
        options: Options | undefined,
        pass: Pass,
      ): Promise<unknown> =>
        under.sendCommand.call(receiver, pass.unlink ? ['UNLINK', ...line.slice(1)] : line, options)
      return function (this: Connection, line: Line, options?: Options) {
        if (front.passing) return send(this, line, options, front.passing)
        // node-redis 5 ignores the options of the object that this is called on.
        const applied = front.isModern ? { ...this._commandOptions, ...options } : options
        return tap.single(single(line, applied), { lease, send: (pass) => send(this, line, options, pass) })
      }
    })
    hooks.add('_executeCommand', (under) => {
      function execute(
        this: Connection,
        command: unknown,
        parser: Parser,
        options?: Options,
        transform?: Transform,
      ): Promise<unknown> {
        const { passing } = front
        if (!passing) {
          return tap.single(single(parser.redisArgs, options, transform, parser, command), {
            lease,
            send: (pass) => front.during(pass, () => execute.call(this, command, parser, options, transform)),
          })
        }
        if (!passing.direct) return under._executeCommand.call(this, command, parser, options, transform)
        const reply = this.sendCommand(parser.redisArgs, options)
        return transform
          ? reply.then((given) => transform(given, parser.preserve, options?.typeMapping))
          : reply
      }
      return execute
    })
  }

  private hookBatches(hooks: Hooks, lease: Lease | undefined): void {
    const { batches } = this.tap
    for (const method of ['_executeMulti', '_executePipeline'] as const) {
      hooks.add(
        method,
        (under) =>
          function (this: Connection, commands: readonly Queued[], ...rest: unknown[]) {
            const send = (some: readonly Queued[]): Promise<unknown[]> =>
              under[method].call(this, some, ...rest)
            if (batches.known.has(commands)) return send(commands)
            const options = { ...this._commandOptions, typeMapping: this._commandOptions?.typeMapping }
            return batches.run({ method, commands, rest, options }, { lease, send })
          },
      )
    }
  }

  /**
   * Events are watched where they are emitted. A listener for `error` would keep an unhandled one from being
   * thrown, and the objects that inherit from a client share its listeners but each keep their own count.
   */
  private follow(connection: Connection, hooks: Hooks, lease: Lease | undefined): void {
    const { engine, front } = this.tap
    // The client retries a dead server many times. Those attempts must not keep emptying the cache.
    let connected = connection.isReady === true
    const lost = (): void => {
      const opening = engine.session.plain ? undefined : this.unanswered
      // Always by node: node-redis settles every command, so its open writes must not be forgotten.
      engine.disconnected(lease?.address ?? front.nodeOf(''))
      if (opening) engine.session.opening(...opening)
      if (lease) lease.inMulti = false
    }
    hooks.before('_insertSocket', lost)
    hooks.before('emit', (event: unknown) => {
      if (engine.closed) return
      if (event === 'ready') connected = true
      else if (event === '__SMIGRATED') engine.invalidated(null)
      else if (connected && !connection.isReady) {
        connected = false
        if (event !== 'end' || !front.closesIdle) lost()
      }
      if (event === 'end' && lease) {
        hooks.restore()
        this.hooked.delete(connection)
      }
    })
  }
}
