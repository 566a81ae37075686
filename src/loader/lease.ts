import { randomUUID } from 'node:crypto'
import { noop } from '../base/noop.ts'
import type { Engine } from '../engine/engine.ts'
import type { Argument, Key } from '../redis/key.ts'
import type { Script } from '../redis/script.ts'
import type { Plan } from './plan.ts'
import { CLAIM, CLAIMED, RENEW, STORE } from './scripts.ts'
import { keysFor } from './side-keys.ts'
import { attempt } from './steps.ts'
import { Stored, toText } from './stored.ts'
import { after } from './waiting.ts'

const MAX_RENEWAL_GAP_MS = 1000
const CHECK_DELAY_MS = 20

export type Claim =
  | { kind: 'value'; stored: Stored }
  | { kind: 'lease' }
  | { kind: 'taken'; owner: string; expiresIn: number }
  | { kind: 'unanswered' }

/** The arguments from which a script writes a value. */
export function valueArguments(engine: Engine, stored: Stored, plan: Plan): Argument[] {
  const { keep, fresh, due } = plan.lifetime(stored.isMissing(plan.codec), engine.random)
  return [stored.argument, String(keep), String(fresh), String(due)]
}

/** One try for the right to load a key. It holds while it is renewed and nobody writes the key. */
export class Lease {
  private readonly engine: Engine
  private readonly key: Key
  private readonly plan: Plan
  private readonly token = randomUUID()
  private stopRenewing: (() => void) | undefined
  private cancelCheck: (() => void) | undefined
  private renewing = false
  private onLost: () => void = noop

  constructor(engine: Engine, key: Key, plan: Plan) {
    this.engine = engine
    this.key = key
    this.plan = plan
  }

  async claim(): Promise<Claim> {
    const { lease, logical } = this.plan
    const reply = await this.step(this.run(CLAIM, [String(lease), logical ? '1' : '0']))
    if (!reply) {
      // A claim that is merely late would keep others waiting for nothing.
      this.run(RENEW, ['0']).catch(noop)
      return { kind: 'unanswered' }
    }
    const [code, bytes, ttl] = reply as [unknown, Buffer, unknown]
    if (Number(code) === CLAIMED.value) return { kind: 'value', stored: new Stored(toText(bytes)) }
    if (Number(code) === CLAIMED.lease) return { kind: 'lease' }
    return { kind: 'taken', owner: String(bytes), expiresIn: Number(ttl) }
  }

  /** Renews until `store` or `release`. Resolves only if the lease is found to be lost. */
  keep(): Promise<void> {
    this.stopRenewing = this.engine.clock.every(Math.min(this.plan.lease / 3, MAX_RENEWAL_GAP_MS), this.renew)
    return new Promise((resolve) => {
      this.onLost = resolve
    })
  }

  /** Finds out soon whether it still holds. */
  check(): void {
    if (!this.stopRenewing) return
    this.cancelCheck ??= after(this.engine.clock, CHECK_DELAY_MS, () => {
      this.cancelCheck = undefined
      this.renew()
    })
  }

  /** True if it held to the end, so that the value is stored. */
  async store(stored: Stored): Promise<boolean> {
    this.stop()
    const args = valueArguments(this.engine, stored, this.plan)
    const reply = await this.step(this.run(STORE, args, true))
    if (reply === undefined) this.run(RENEW, ['0']).catch(noop)
    else this.engine.warnings.withdraw('loader-limited')
    return Number(reply) === 1
  }

  /** True if it held to the end. */
  async release(): Promise<boolean> {
    this.stop()
    return Number(await this.step(this.run(RENEW, ['0']))) === 1
  }

  private stop(): void {
    this.stopRenewing?.()
    this.cancelCheck?.()
    this.stopRenewing = this.cancelCheck = undefined
  }

  private readonly renew = (): void => {
    if (this.renewing) return
    this.renewing = true
    this.run(RENEW, [String(this.plan.lease)])
      .then((held) => {
        if (Number(held) === 1) return
        this.stop()
        this.onLost()
      }, noop)
      .finally(() => {
        this.renewing = false
      })
  }

  private step(reply: Promise<unknown>): Promise<unknown> {
    return attempt(this.engine, this.key, this.plan, reply)
  }

  private run(script: Script, args: Argument[], writesValue = false): Promise<unknown> {
    return this.engine.commands.eval(script, keysFor(this.key), [this.token, ...args], !writesValue)
  }
}
