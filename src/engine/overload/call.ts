import type { Rule } from '../../policy/schema.ts'
import type { CommandSpec } from '../../redis/commands.ts'
import type { Argument, Key } from '../../redis/key.ts'
import type { Raw } from '../../redis/resp/wire.ts'
import type { Link } from '../link.ts'

/** A command that the gate is to judge. */
export interface Call {
  spec: CommandSpec
  args: readonly Argument[]
  keys: readonly Key[]
  /** One of Heatsink's own commands, which are ordered and routed but never refused. */
  own: boolean
  /** The rules apply: it is not Heatsink's own, and they are not bypassed. */
  judged: boolean
  /** The rule of each key. Empty unless it is `judged`. */
  rules: readonly (Rule | undefined)[]
  /** It can be answered without Redis, so it is also kept from a node that only `staleIfError` has given up on. */
  hasAnswer?: () => boolean
  /** Its caller reports its own spans. */
  traced?: boolean
}

/** Leave to send a command. */
export interface Permit {
  /** The gate calls this as the command leaves, which in a pipeline can be long after it was judged. */
  start?: (now: number) => void
  /** Call with the command's error, or with none when it has been answered. */
  done?: (error?: Error) => void
  /** The dedicated Redis where its keys live. */
  via?: Link
  /** The command must not be sent. Call this at once instead: it carries the command out, and counts it. */
  answer?: () => Promise<Answer>
}

/** The reply that Redis would have given. */
export interface Answer {
  raw: Raw
  /** How the protocol marks its strings, if not as bulk strings. */
  strings?: 'status' | 'double'
}

/** Carries out commands on the keys of rules with `split`. */
export interface Translator {
  /** Some command is being carried out. */
  readonly busy: boolean
  concerns(call: Call): boolean
  /** For calls that pass or fail together. Undefined while they must wait; it drains the gate when that ends. */
  admit(calls: readonly Call[], batch: Batch, ordersAll: boolean): Verdict | undefined
}

export type Verdict = Permit | Error

/** A transaction passes or is refused as a whole. The commands of a pipeline are judged one by one. */
export type Batch = 'single' | 'pipeline' | 'transaction'
