import { HeatsinkError } from '../../base/errors.ts'
import type { Engine } from '../../engine/engine.ts'
import { type Link, request } from '../../engine/link.ts'
import { type Argument, toArgument, toKey } from '../../redis/key.ts'
import type { Script } from '../../redis/script.ts'
import { Tickets } from './once.ts'
import { keyBeside } from './placement.ts'
import { fromScriptError } from './script-errors.ts'

const backends = new WeakMap<Engine, Backend>()

/** The one backend that all structures of a sink share. */
export function backendOf(engine: Engine): Backend {
  const backend = backends.get(engine) ?? new Backend(engine)
  backends.set(engine, backend)
  return backend
}

/**
 * How structures reach Redis: `engine.commands`, with refusals turned into HeatsinkErrors, and with accepted
 * calls carried through to their end when the sink closes. Keys must carry the `keyPrefix`.
 */
export class Backend {
  readonly engine: Engine
  readonly link: Link
  readonly tickets: Tickets = new Tickets()
  /** Batchers that hold calls which have not been sent. */
  readonly gathering: Set<{ flush(): void }> = new Set()
  private running = 0
  private readonly onIdle: (() => void)[] = []

  constructor(engine: Engine) {
    this.engine = engine
    this.link = engine.link
  }

  assertOpen(): void {
    if (this.engine.closed) throw new HeatsinkError('CLOSED', 'The sink is closed; attach() the client again')
  }

  /** Runs a public call. It is refused if the sink is closed, and otherwise `close` waits for it. */
  async accept<T>(task: () => Promise<T>): Promise<T> {
    this.assertOpen()
    return this.finish(task)
  }

  /** Runs work that was accepted earlier. */
  async finish<T>(task: () => Promise<T>): Promise<T> {
    this.running++
    try {
      return await task()
    } finally {
      if (--this.running === 0) for (const resolve of this.onIdle.splice(0)) resolve()
    }
  }

  /** For a command whose first argument is its key. */
  call(name: string, key: Argument, ...args: Argument[]): Promise<unknown> {
    if (this.draining) return this.sendBare(key, name, [key, ...args])
    return this.engine.commands.call(name, key, ...args)
  }

  eval(
    script: Script,
    keys: readonly Argument[],
    args: readonly Argument[],
    readOnly = false,
  ): Promise<unknown> {
    const reply = this.draining
      ? this.sendBare(keys[0] ?? '', 'eval', [script.lua, String(keys.length), ...keys, ...args])
      : this.engine.commands.eval(script, keys, args, readOnly)
    return reply.catch((error) => {
      throw fromScriptError(error)
    })
  }

  /** Runs a script from `defineOnceScript`. If the client sends it again, or `sender` does, it gets its first result. */
  evalOnce(
    script: Script,
    keys: readonly Argument[],
    args: readonly Argument[],
    sender: Pick<Backend, 'eval'> = this,
  ): Promise<unknown> {
    const receipts = toArgument(keyBeside(this.link, toKey(keys[0] ?? ''), `receipts:${this.tickets.writer}`))
    return this.tickets.use((ticket) => sender.eval(script, [...keys, receipts], [...args, ticket]))
  }

  /** Sends what is gathered at once, and resolves when every accepted call has settled. */
  close(): Promise<void> {
    for (const batcher of [...this.gathering]) batcher.flush()
    return this.running === 0 ? Promise.resolve() : new Promise((resolve) => this.onIdle.push(resolve))
  }

  private get draining(): boolean {
    return this.engine.closed && this.running > 0 && !this.engine.session.inMulti
  }

  /** A closed engine sends nothing, but the client is still open. */
  private sendBare(key: Argument, name: string, args: readonly Argument[]): Promise<unknown> {
    return request(this.link, 'ordered', toKey(key), name, args).catch((error: Error) => {
      throw Object.assign(error, { command: { name } })
    })
  }
}
