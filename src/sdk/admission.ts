import { young } from '../base/young.ts'
import type { Engine } from '../engine/engine.ts'
import type { Form, Link } from '../engine/link.ts'
import type { Answer, Call, Verdict } from '../engine/overload/call.ts'
import { answerWith, type Substitute } from '../engine/overload/degrader.ts'
import { OverloadError } from '../engine/overload/errors.ts'
import type { CommandSpec } from '../redis/commands.ts'
import type { Argument, Key } from '../redis/key.ts'

/** A command that the application has issued, and that has not been sent. */
export interface Unsent {
  readonly args: readonly Argument[]
  readonly promise: Promise<unknown>
  reject(error: Error): void
}

/** What can be done with one client library's commands. */
export interface Kit<Command extends Unsent> {
  /** `onSettled` gives replies raw, so they can be kept for another caller. */
  readonly seesRaw: boolean
  specOf(command: Command): CommandSpec
  formOf(command: Command): Form | undefined
  /** With a value that already has its final shape. */
  resolve(command: Command, value: unknown): void
  /** With what the client would have made of this reply. */
  answer(command: Command, answer: Answer, key: Key): void
  /** Has a dedicated client send it. */
  forward(command: Command, via: Link): void
  /** Tells `listener` once how it ends, before its caller hears. */
  onSettled(command: Command, listener: (ok: boolean, outcome: unknown) => void): void
  /** Makes a DEL an UNLINK. */
  unlink(command: Command): void
}

/** A command on its way through the gate. */
export interface Applicant {
  call: Call
  /** Another answer for a read, if one is known. */
  substitute(): Substitute | undefined
  /** Acts on the verdict. True if the command is to be sent as usual; otherwise its promise will settle. */
  apply(verdict: Verdict): boolean
}

export function applicant<Command extends Unsent>(
  engine: Engine,
  kit: Kit<Command>,
  command: Command,
  call: Call,
): Applicant {
  const form = kit.formOf(command)
  const exact = engine.scopes.current()?.exact
  const substitute = () => (form && !exact ? engine.degrader.substituteFor(form, call.args, true) : undefined)
  const fail = (error: Error): void => command.reject(error)
  call.hasAnswer = young(() => substitute() !== undefined)
  return {
    call,
    substitute,
    apply(verdict) {
      if (verdict instanceof Error) {
        const answer = verdict instanceof OverloadError && verdict.degradable && substitute()
        if (answer) answerWith(answer, verdict).then((value) => kit.resolve(command, value), fail)
        else fail(verdict)
        return false
      }
      const { done, via } = verdict
      if (via) {
        kit.forward(command, via)
        return false
      }
      if (done) kit.onSettled(command, (ok, outcome) => done(ok ? undefined : (outcome as Error)))
      if (verdict.answer) {
        verdict
          .answer()
          .then((answer) => kit.answer(command, answer, call.keys[0] ?? ''))
          .catch(fail)
        return false
      }
      if (form && kit.seesRaw && engine.lastKnown.inUse && engine.session.plain) {
        const sentAt = engine.clock.now()
        kit.onSettled(command, (ok, raw) => ok && engine.lastKnown.remember(form, call.args, raw, sentAt))
      }
      if (engine.gate.unlinks(call)) kit.unlink(command)
      return true
    },
  }
}

/** The calls of a pipeline or a transaction, if the gate has to do with any of them. */
export function callsFor<Command extends Unsent>(
  { gate }: Engine,
  kit: Kit<Command>,
  commands: readonly Command[],
): Call[] | undefined {
  if (!gate.active) return undefined
  const calls = commands.map((command) => gate.callFor(kit.specOf(command), command.args))
  if (!calls.some(Boolean)) return undefined
  return commands.map((command, index) => calls[index] ?? gate.describe(kit.specOf(command), command.args))
}
