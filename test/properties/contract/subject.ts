import type { Clock } from '../../../src/base/clock.ts'
import type { Totals } from '../../../src/engine/report-types.ts'
import type { PolicyInput } from '../../../src/policy/input.ts'

/** One command. Keys are named as the application names them. */
export interface Call {
  name: string
  args: string[]
  /** Asks for strings as bytes. */
  binary?: boolean
  /** Which of the client's ways to make the call. A client ignores those that it lacks. */
  style?: 'method' | 'callback' | 'generic'
}

/** A client as the application sees it. Every method issues its commands before it returns. */
export interface Driver {
  /** `script` is `SCRIPT` as a command that the application defined. FLUSHDB goes to every primary. */
  send(call: Call): Promise<unknown>
  pipeline(calls: Call[]): Promise<unknown>
  /** MULTI, the calls and EXEC as one batch. */
  transaction(calls: Call[]): Promise<unknown>
}

export interface Protected {
  driver: Driver
  totals(): Totals
  /** Takes Heatsink away. The driver may be handed out again. */
  close(): Promise<void>
}

export interface Address {
  host: string
  port: number
}

export interface Target {
  clustered: boolean
  /** For each node, the address that it announces and the relay through which to reach it. */
  nodes: { announced: Address; relay: Address }[]
  username: string
  password: string
}

/** What a front door implements in order to be held to the promises. */
export interface Subject {
  /** What the client puts before each key. */
  keyPrefix: string
  /** The client holds single commands back, so batches, MULTI and SELECT can overtake them with no Heatsink. */
  reorders: boolean
  /** The client sends this call later than those that follow it, with no Heatsink. */
  lags?(call: Call): boolean
  /** The client has no one connection that WATCH, MULTI and SELECT could hold for. */
  stateless?: boolean
  connect(target: Target): Promise<{
    bare: Driver
    protect(policy: PolicyInput, clock: Clock): Promise<Protected>
    close(): void
  }>
}

/** Swaps the value of its key for its argument. */
export const SCRIPT = "return redis.call('getset', KEYS[1], ARGV[1])"
