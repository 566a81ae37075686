import { HeatsinkError } from '../base/errors.ts'
import { type CommandSpec, commandSpec, keysOf } from '../redis/commands.ts'
import { type Argument, type Key, toArgument, toKey } from '../redis/key.ts'
import type { Script } from '../redis/script.ts'
import type { Engine } from './engine.ts'
import { type Link, type Route, request } from './link.ts'
import { Aside } from './overload/aside.ts'

/**
 * Sends commands on the application's connection for a call that it made on the sink. They keep their place
 * among its own commands, go to primaries, are counted, and evict what they write. Arguments are sent as they
 * are, so keys must carry the `keyPrefix`. Replies are raw: Buffers, numbers (strings under `stringNumbers`),
 * nulls and arrays. Over RESP3, maps, sets and doubles vary with the client's options; a script's reply does not.
 *
 * After a lost connection the client may send a command again, so a write must be safe to repeat.
 */
export class Commands {
  private readonly engine: Engine
  /** The scripts that each node has been sent in full. */
  private readonly loaded = new Map<string, Set<Script>>()
  private aside: Aside | undefined

  constructor(engine: Engine) {
    this.engine = engine
  }

  /** Goes to the node of its first key. */
  call(name: string, ...args: Argument[]): Promise<unknown> {
    return this.send(commandSpec(name), name, args)
  }

  /** `readOnly` says that the script writes nothing, so that it counts as a read and evicts nothing. */
  eval(
    script: Script,
    keys: readonly Argument[],
    args: readonly Argument[],
    readOnly = false,
  ): Promise<unknown> {
    const spec = commandSpec(readOnly ? 'evalsha_ro' : 'evalsha')
    return this.runScript(script, toKey(keys[0] ?? ''), (name, body) =>
      this.send(spec, name, [body, String(keys.length), ...keys, ...args]),
    )
  }

  /** For the engine's own bookkeeping, which passes whatever waits at the gate and is not counted. */
  evalAhead(script: Script, key: Key, args: readonly Argument[]): Promise<unknown> {
    return this.runScript(script, key, (name, body) =>
      this.ask('ahead', key, name, [body, '1', toArgument(key), ...args]),
    )
  }

  /** A command of the engine's own that passes the gate, is not counted, and never joins an open MULTI. */
  async ask(route: Route, key: Key, name: string, args: readonly Argument[]): Promise<unknown> {
    const { link, session, closed } = this.engine
    if (closed) this.assertUsable()
    if (!session.inMulti) return request(link, route, key, name, args)
    this.aside ??= new Aside(link)
    return this.aside.ask(key, name, args)
  }

  /** Ends the application's MULTI or WATCH in place of an EXEC that was refused. */
  endTransaction(name: 'discard' | 'unwatch'): Promise<unknown> {
    const { session, link } = this.engine
    const keys = link.clustered && name === 'unwatch' ? session.watchedKeys() : ['']
    session.closing(name, undefined)
    return Promise.all(keys.map((key) => request(link, link.clustered ? 'primary' : 'queued', key, name, [])))
  }

  /** Nodes that the client reconnects to may have restarted. */
  reset(): void {
    this.loaded.clear()
  }

  /** The first use on a node sends the text, since a retry after NOSCRIPT would fall behind later commands. */
  private runScript(
    script: Script,
    key: Key,
    send: (name: string, body: string) => Promise<unknown>,
  ): Promise<unknown> {
    const node = this.engine.link.nodeOf(key)
    const loaded = this.loaded.get(node) ?? new Set()
    if (!loaded.has(script)) {
      this.loaded.set(node, loaded.add(script))
      return send('eval', script.lua)
    }
    return send('evalsha', script.sha).catch((error: Error) => {
      if (!error.message.startsWith('NOSCRIPT')) throw error
      return send('eval', script.lua)
    })
  }

  private send(spec: CommandSpec, name: string, args: readonly Argument[]): Promise<unknown> {
    const { gate, link } = this.engine
    return new Promise((resolve, reject) => {
      const go = (via: Link | undefined): void => {
        try {
          this.assertUsable()
        } catch (error) {
          reject(error)
          return
        }
        if (!via) this.engine.sharing.flush()
        const settled = via ? undefined : this.engine.issued(spec, args)
        ;(via ?? link).send('ordered', keysOf(spec, args)[0] ?? '', name, args, (error, raw) => {
          settled?.(!error, raw)
          // The client attaches the command to its error, and with it the values.
          if (error) reject(Object.assign(error, { command: { name } }))
          else resolve(raw)
        })
      }
      const call = gate.active ? gate.callFor(spec, args, true) : undefined
      if (!call) go(undefined)
      else
        gate.submit([call], 'single', ([verdict]) =>
          verdict instanceof Error ? reject(verdict) : go(verdict?.via),
        )
    })
  }

  private assertUsable(): void {
    if (this.engine.closed) throw new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
    if (this.engine.session.inMulti) {
      throw new HeatsinkError(
        'IN_TRANSACTION',
        'The client is inside MULTI, so this would join its transaction; use multi() in its pipelined form',
      )
    }
  }
}
