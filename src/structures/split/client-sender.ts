import { setTimeout as sleep } from 'node:timers/promises'
import { isFull, isUnavailable } from '../../redis/errors.ts'
import type { Argument } from '../../redis/key.ts'
import type { Sender } from '../buckets/sender.ts'

const TRIES = 20
const PAUSE_MS = 50

/** What is needed of an ioredis client. It must have no `keyPrefix`. */
export interface RawClient {
  callBuffer(name: string, args: Argument[]): Promise<unknown>
}

/** For commands that are safe to repeat: it sends them again through reconnects, failovers and resharding. */
export function clientSender(client: RawClient): Sender {
  async function send(name: string, args: Argument[]): Promise<unknown> {
    for (let tries = 1; ; tries++) {
      try {
        return await client.callBuffer(name, args)
      } catch (thrown) {
        const error = thrown as Error
        // The client attaches the command to its error, and with it the values.
        if (tries === TRIES || !isUnavailable(error) || isFull(error))
          throw Object.assign(error, { command: { name } })
        await sleep(tries * PAUSE_MS)
      }
    }
  }
  return {
    call: (name, ...args) => send(name.toLowerCase(), args),
    eval(script, keys, args) {
      const rest = [String(keys.length), ...keys, ...args]
      return send('evalsha', [script.sha, ...rest]).catch((error: Error) => {
        if (!error.message.startsWith('NOSCRIPT')) throw error
        return send('eval', [script.lua, ...rest])
      })
    },
  }
}
