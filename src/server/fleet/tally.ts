import { idOf } from '../../agent/protocol.ts'
import type { AdviceMessage } from '../../agent/to-agent.ts'
import type { Clock } from '../../base/clock.ts'
import { Heat } from './heat.ts'
import type { DeploymentView } from './schemas.ts'
import { type Sum, sumOf } from './sum.ts'
import { viewOf } from './view.ts'

/** Summing takes at most about one part in this many of the server's time, however often it is asked for. */
const REST_FACTOR = 8
/** A sum that took less than this is always made afresh. */
const CHEAP_MS = 5
/** Reports age, and keys cool, without any message. */
const MAX_AGE_MS = 1000
const RENEW_ADVICE_MS = 2000

export interface TallyHost {
  clock: Clock
  steady: Clock
  /** The latest reports of this server's agents, and how many agents it has. */
  own(): { sums: Sum[]; agents: number }
  others(): Sum[]
}

/** One deployment's sum over all agents and servers, made when it is needed and has changed. */
export class Tally {
  ownChanged = true
  othersChanged = true
  private readonly deployment: string
  private readonly host: TallyHost
  private readonly heat = new Heat()
  private ownSum: Sum = sumOf([])
  private summedAt = Number.NEGATIVE_INFINITY
  private costMs = 0
  private whole: { sum: Sum; from: Sum; view: DeploymentView | undefined } | undefined
  private advised = { at: Number.NEGATIVE_INFINITY, hot: new Set<string>(), any: false }

  constructor(deployment: string, host: TallyHost) {
    this.deployment = deployment
    this.host = host
  }

  get isIdle(): boolean {
    return !this.ownChanged && this.whole?.sum.agents === 0
  }

  /** Over this server's agents. */
  own(): Sum {
    const { steady } = this.host
    const startedAt = steady.now()
    const age = startedAt - this.summedAt
    const rested = this.costMs < CHEAP_MS || age >= this.costMs * REST_FACTOR
    if (age < MAX_AGE_MS && !(this.ownChanged && rested)) return this.ownSum
    const { sums, agents } = this.host.own()
    this.ownSum = { ...sumOf(sums), agents }
    this.ownChanged = false
    this.summedAt = steady.now()
    // One slow turn, such as the first or one with a collection in it, does not hold back the next.
    this.costMs = Math.min(this.summedAt - startedAt, 2 * this.costMs + 1)
    return this.ownSum
  }

  /** Undefined without agents. */
  view(): DeploymentView | undefined {
    const whole = this.current()
    if (whole.sum.agents === 0) return undefined
    const at = this.host.clock.now()
    whole.view ??= viewOf(this.deployment, whole.sum, this.heat, at)
    return { ...whole.view, at }
  }

  /** What to tell the agents now, if anything: at once of a key that has turned hot, and else every two seconds. */
  advice(): AdviceMessage | undefined {
    const { clock, steady } = this.host
    const { sum } = this.current()
    const { advised } = this
    const keys = this.heat.advice(sum, clock.now())
    const hot = new Set(keys.filter((item) => item.hot).map(idOf))
    const news = (keys.length > 0 && !advised.any) || [...hot].some((id) => !advised.hot.has(id))
    // Telling everyone takes time too, so a large fleet is told less often.
    const gap = news ? Math.min(this.ownSum.agents, RENEW_ADVICE_MS) : RENEW_ADVICE_MS
    if (steady.now() - advised.at < gap || (keys.length === 0 && !advised.any)) return undefined
    this.advised = { at: steady.now(), hot, any: keys.length > 0 }
    return { type: 'advice', keys }
  }

  private current(): NonNullable<Tally['whole']> {
    const own = this.own()
    if (this.whole?.from === own && !this.othersChanged) return this.whole
    const others = this.host.others()
    const sum = others.length === 0 ? own : sumOf([own, ...others])
    this.othersChanged = false
    this.heat.update(sum, this.host.clock.now())
    this.whole = { sum, from: own, view: undefined }
    return this.whole
  }
}
