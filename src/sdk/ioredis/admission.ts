import type { Engine } from '../../engine/engine.ts'
import type { Form } from '../../engine/link.ts'
import type { Call, Permit, Verdict } from '../../engine/overload/call.ts'
import { answerWith, type Substitute } from '../../engine/overload/degrader.ts'
import { OverloadError } from '../../engine/overload/errors.ts'
import type { CommandSpec } from '../../redis/commands.ts'
import { asParsed } from './answers.ts'
import type { IoredisLink } from './link.ts'
import { onSettled, settleWith } from './settle.ts'
import type { Client, Command } from './types.ts'

/** A command on its way through the gate. */
export interface Applicant {
  call: Call
  /** Another answer for a read, if one is known. */
  substitute(): Substitute | undefined
  /** Acts on the verdict. True if the command is to be sent as usual; otherwise its promise will settle. */
  apply(verdict: Verdict): boolean
}

export function applicant(engine: Engine, command: Command, call: Call, form: Form | undefined): Applicant {
  const exact = engine.scopes.current()?.exact
  const substitute = () => (form && !exact ? engine.degrader.substituteFor(form, call.args, true) : undefined)
  call.hasAnswer = () => substitute() !== undefined
  return {
    call,
    substitute,
    apply(verdict) {
      if (verdict instanceof Error) {
        const answer = verdict instanceof OverloadError && verdict.degradable && substitute()
        if (answer) settleWith(command, answerWith(answer, verdict))
        else command.reject(verdict)
        return false
      }
      const dedicated = dedicatedClient(verdict)
      if (dedicated) {
        dedicated.sendCommand(command)
        return false
      }
      const { done } = verdict
      if (done) onSettled(command, (ok, outcome) => done(ok ? undefined : (outcome as Error)))
      if (verdict.answer) {
        const link = engine.link as IoredisLink
        verdict
          .answer()
          .then((answer) => command.resolve(asParsed(answer, link.connectionFor(call.keys[0] ?? ''))))
          .catch((error) => command.reject(error))
        return false
      }
      if (form && engine.lastKnown.inUse && engine.session.plain) {
        const sentAt = engine.clock.now()
        onSettled(command, (ok, raw) => ok && engine.lastKnown.remember(form, call.args, raw, sentAt))
      }
      unlinkIfAsked(engine, command, call)
      return true
    },
  }
}

export function unlinkIfAsked(engine: Engine, command: Command, call: Call): void {
  if (engine.gate.unlinks(call)) command.name = 'unlink'
}

export function dedicatedClient({ via }: Permit): Client | undefined {
  return (via as IoredisLink | undefined)?.client
}

/** The calls of a pipeline or a transaction, if the gate has to do with any of them. */
export function callsFor(
  engine: Engine,
  commands: readonly Command[],
  specOf: (command: Command) => CommandSpec,
): Call[] | undefined {
  const { gate } = engine
  if (!gate.active) return undefined
  const calls = commands.map((command) => gate.callFor(specOf(command), command.args))
  if (!calls.some(Boolean)) return undefined
  return commands.map((command, index) => calls[index] ?? gate.describe(specOf(command), command.args))
}
