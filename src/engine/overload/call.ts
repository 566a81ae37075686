import type { Rule } from '../../policy/schema.ts'
import type { CommandSpec } from '../../redis/commands.ts'
import type { Argument, Key } from '../../redis/key.ts'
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
}

export type Verdict = Permit | Error

/** A transaction passes or is refused as a whole. The commands of a pipeline are judged one by one. */
export type Batch = 'single' | 'pipeline' | 'transaction'
