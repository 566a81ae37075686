import { request } from '../../engine/link.ts'
import { type Argument, toKey } from '../../redis/key.ts'
import type { Script } from '../../redis/script.ts'
import { Backend } from '../shared/backend.ts'
import { fromScriptError } from '../shared/script-errors.ts'

/**
 * Sends the steps of commands that have already passed the gate and been counted. They must not meet it again,
 * since what waits there is waiting for them.
 */
export class UngatedBackend extends Backend {
  /** A command that was accepted is carried through, also when the sink closes. */
  override assertOpen(): void {}

  override call(name: string, key: Argument, ...args: Argument[]): Promise<unknown> {
    return this.ask(key, name, [key, ...args])
  }

  override eval(script: Script, keys: readonly Argument[], args: readonly Argument[]): Promise<unknown> {
    const send = (name: string, body: string): Promise<unknown> =>
      this.ask(keys[0] ?? '', name, [body, String(keys.length), ...keys, ...args])
    return send('evalsha', script.sha)
      .catch((error: Error) => {
        if (!error.message.startsWith('NOSCRIPT')) throw error
        return send('eval', script.lua)
      })
      .catch((error) => Promise.reject(fromScriptError(error)))
  }

  private ask(key: Argument, name: string, args: readonly Argument[]): Promise<unknown> {
    const { closed, commands, link } = this.engine
    const reply = closed
      ? request(link, 'ordered', toKey(key), name, args)
      : commands.ask('ordered', toKey(key), name, args)
    // The client attaches the command to its error, and with it the values.
    return reply.catch((error: Error) => Promise.reject(Object.assign(error, { command: { name } })))
  }
}
