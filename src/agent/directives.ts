import type { PolicyInput, RuleInput } from '../policy/input.ts'
import { withLayers } from '../policy/layers.ts'
import type { Policy } from '../policy/policy.ts'
import type { DirectiveMessage } from './to-agent.ts'

/** `endsAt` is by this process's monotonic clock, so that no two clocks are compared. */
type Running = DirectiveMessage['overlays'][number] & { endsAt: number }

interface Layers {
  policy: PolicyInput
  overlays: Running[]
}

const NONE: Layers = { policy: {}, overlays: [] }

/** Keeps the server's latest acceptable directive laid over the agent's own policy. */
export class Directives {
  own: Policy
  inForce: Policy
  /** What has been acknowledged. */
  applied: { version: number; revision: string } | undefined
  /** Why the latest directive is not in force. */
  refusal: string | undefined
  /** False while a refused directive hides names, and that part could not be applied either. */
  mayName = true
  private readonly enforce: (policy: Policy) => void
  private latest: (Layers & { version: number; revision: string }) | undefined
  private layers: Layers = NONE

  /** `enforce` may throw to refuse a policy, and must then have changed nothing. */
  constructor(own: Policy, enforce: (policy: Policy) => void) {
    this.own = this.inForce = own
    this.enforce = enforce
  }

  get overlays(): readonly Running[] {
    return this.layers.overlays
  }

  direct({ version, revision, policy, overlays }: DirectiveMessage, now: number): void {
    const running = overlays.map((overlay) => ({ ...overlay, endsAt: now + overlay.leftMs }))
    const same = revision === this.applied?.revision && this.refusal === undefined
    this.latest = { version, revision, policy, overlays: running }
    // After a reconnection, mostly.
    if (same && running.filter(({ leftMs }) => leftMs > 0).length === this.overlays.length) return
    this.settle(this.own, now)
  }

  /** Throws, and changes nothing, if it cannot be enforced even alone. */
  setOwn(own: Policy, now: number): void {
    this.settle(own, now)
  }

  /** True if an overlay ended. */
  expire(now: number): boolean {
    if (!this.overlays.some(({ endsAt }) => now >= endsAt)) return false
    this.settle(this.own, now)
    return true
  }

  /** Enforces the first of these that works: the latest directive, what is left of the one before, or none. */
  private settle(own: Policy, now: number): void {
    const { latest } = this
    const wanted = latest ? { policy: latest.policy, overlays: unexpired(latest.overlays, now) } : NONE
    let refusal: string | undefined
    const attempt = (layers: Layers, hiding: boolean): boolean => {
      try {
        this.put(own, layers, hiding ? [{ rules: hidingIn(wanted) }] : [])
        return true
      } catch (error) {
        refusal ??= (error as Error).message
        return false
      }
    }
    // An overlay that the server has ended must end, even in a directive that is refused.
    const left = {
      policy: this.layers.policy,
      overlays: unexpired(this.overlays, now).filter(({ id }) =>
        wanted.overlays.some((each) => each.id === id),
      ),
    }
    const whole = attempt(wanted, false)
    const hides = whole || attempt(left, true) || attempt(NONE, true)
    if (!hides && !attempt(left, false)) this.put(own, NONE, [])
    if (whole && latest) this.applied = { version: latest.version, revision: latest.revision }
    else if (this.layers === NONE) this.applied = undefined
    this.refusal = refusal
    this.mayName = hides
  }

  private put(own: Policy, layers: Layers, extra: PolicyInput[]): void {
    const overlays = layers.overlays.map(({ rules }) => ({ rules: rules as RuleInput[] }))
    const policy = withLayers(own, [layers.policy, ...overlays, ...extra])
    if (policy !== this.inForce) this.enforce(policy)
    this.own = own
    this.inForce = policy
    this.layers = layers
  }
}

function unexpired(overlays: readonly Running[], now: number): Running[] {
  return overlays.filter(({ endsAt }) => now < endsAt)
}

function hidingIn({ policy, overlays }: Layers): RuleInput[] {
  const rules = [policy, ...overlays].flatMap((layer) => (layer.rules ?? []) as (RuleInput | null)[])
  return rules.flatMap((rule) => (rule?.hide ? [{ match: rule.match, hide: true }] : []))
}
