import { setTimeout as sleep } from 'node:timers/promises'
import type { Backend } from '../shared/backend.ts'

/** Sends commands with raw replies: the engine's, or a client that the command line passes in. */
export type Sender = Pick<Backend, 'call' | 'eval'>

const TRIES = 8
const PAUSE_MS = 100
const AT_ONCE = 32

/**
 * While a slot migrates, Redis refuses a script unless all of its keys are on one side, and the client soon
 * gives up. Every script here is safe to repeat, so it is sent again.
 */
export function patient(sender: Sender): Sender {
  const retry = (send: () => Promise<unknown>, tries: number): Promise<unknown> =>
    send().catch(async (error: Error) => {
      if (tries === 1 || !/\bTRYAGAIN\b|^Too many Cluster redirections/.test(error.message)) throw error
      await sleep(PAUSE_MS)
      return retry(send, tries - 1)
    })
  return {
    call: (...args) => retry(() => sender.call(...args), TRIES),
    eval: (...args) => retry(() => sender.eval(...args), TRIES),
  }
}

/** Runs a task for each item, a few at a time. After a failure it starts no more, and waits for the rest. */
export async function forEach<T, R>(
  items: readonly T[],
  task: (item: T, index: number) => Promise<R>,
  atOnce = AT_ONCE,
): Promise<R[]> {
  const results: R[] = []
  const errors: unknown[] = []
  let next = 0
  const work = async (): Promise<void> => {
    while (next < items.length && errors.length === 0) {
      const index = next++
      try {
        results[index] = await task(items[index] as T, index)
      } catch (error) {
        errors.push(error)
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(atOnce, items.length) }, work))
  if (errors.length > 0) throw errors[0]
  return results
}

/** The sum of integer replies. */
export const total = (replies: unknown[]): number => replies.reduce((sum: number, it) => sum + Number(it), 0)
