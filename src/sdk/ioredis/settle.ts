import { noop } from '../../base/noop.ts'
import { young } from '../../base/young.ts'
import type { Command } from './types.ts'

/**
 * Tells `listener` once how the command ends, with the raw reply or the error, just before the caller hears.
 * Listening on the promise would be later, and would hide the caller's unhandled rejection.
 */
export function onSettled(command: Command, listener: (ok: boolean, outcome: unknown) => void): void {
  const { resolve, reject } = command
  let open = true
  const tell = (ok: boolean, outcome: unknown): void => {
    if (!open) return
    open = false
    listener(ok, outcome)
  }
  command.resolve = young((raw) => {
    tell(true, raw)
    return resolve.call(command, raw)
  })
  command.reject = young((error) => {
    tell(false, error)
    reject.call(command, error)
  })
}

/** While it is traced, `sendCommand` gives a second promise. Where nobody gets that one, it must not reject unhandled. */
export function dropTraced(command: Command, sent: unknown): void {
  if (sent !== command.promise && sent instanceof Promise) sent.catch(noop)
}

/** Resolves a command with a value that already has its final shape. */
export function resolveWith(command: Command, value: unknown): void {
  command.transformReply = young(() => value)
  command.resolve(value)
}

export function settleWith(command: Command, answer: Promise<unknown>): void {
  answer.then(
    (value) => resolveWith(command, value),
    (error) => command.reject(error),
  )
}

/** Node-style callbacks as ioredis calls them: a callback that throws is an uncaught exception. */
export function withCallback<T>(promise: Promise<T>, callback: unknown): Promise<T> {
  if (typeof callback !== 'function') return promise
  promise
    .then(
      (value) => callback(null, value),
      (error) => callback(error),
    )
    .catch((thrown) => {
      process.nextTick(() => {
        throw thrown
      })
    })
  return promise
}
