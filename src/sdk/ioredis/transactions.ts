import type { Engine } from '../../engine/engine.ts'
import type { Call } from '../../engine/overload/call.ts'
import { commandSpec } from '../../redis/commands.ts'
import { callsFor } from '../admission.ts'
import type { Hooks } from '../hooks.ts'
import type { CommandTap } from './commands.ts'
import { clientOf } from './kit.ts'
import { withCallback } from './settle.ts'
import type { Client, Command, Pipeline } from './types.ts'

/** Takes each `multi()` through the gate as a whole, before any of it is sent. */
export function hookTransactions(hooks: Hooks, engine: Engine, tap: CommandTap): void {
  hooks.add(
    'multi',
    (under) =>
      function (this: Client, ...args: unknown[]) {
        const transaction = under.multi.apply(this, args)
        // With `pipeline: false` this is a promise, and the commands come one by one.
        if (Array.isArray(transaction?._queue)) hookExec(transaction)
        return transaction
      },
  )

  function hookExec(transaction: Pipeline): void {
    const { exec } = transaction
    transaction.exec = (...given) => {
      transaction.exec = exec
      const calls = callsFor(engine, tap.kit, transaction._queue)
      if (!calls) return exec.apply(transaction, given)
      const ended = [...calls, engine.gate.describe(commandSpec('exec'), [])]
      const outcome = submitWhole(engine, tap, transaction, ended, () => exec.call(transaction))
      return withCallback(outcome, given[0])
    }
  }
}

/** An aborted transaction gives null, and an `exec` that the application has wrapped may give anything. */
function firstError(results: unknown): Error | undefined {
  if (!Array.isArray(results)) return undefined
  return results.find((result) => result?.[0] instanceof Error)?.[0]
}

/** Sends all of a pipeline, or none of it. `refused` gives the outcome of the latter. */
export function submitWhole(
  engine: Engine,
  tap: CommandTap,
  pipeline: Pipeline,
  calls: readonly Call[],
  send: () => Promise<unknown>,
  refused: (error: Error) => unknown = (error) => Promise.reject(error),
): Promise<unknown> {
  const commands: Command[] = [...pipeline._queue]
  return new Promise((resolve) => {
    engine.gate.submit(calls, 'transaction', ([verdict = {}]) => {
      if (verdict instanceof Error) {
        for (const command of commands) command.reject(verdict)
        resolve(refused(verdict))
        return
      }
      const dedicated = verdict.via && clientOf(verdict.via)
      if (dedicated) Object.assign(pipeline, { redis: dedicated, isCluster: dedicated.isCluster === true })
      for (const [index, command] of commands.entries())
        if (engine.gate.unlinks(calls[index] as Call)) tap.kit.unlink(command)
      const sent = send()
      const { done } = verdict
      if (done) sent.then((results) => done(firstError(results)), done)
      resolve(sent)
    })
  })
}
