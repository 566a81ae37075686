import { hash } from 'node:crypto'
import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.ts'
import { DEFAULT_BREAKER } from '../../policy/overload.ts'
import type { Policy } from '../../policy/policy.ts'
import type { Rule } from '../../policy/schema.ts'
import { isRedirection, isUnavailable } from '../../redis/errors.ts'
import { detach, type Key } from '../../redis/key.ts'
import type { Emit } from '../events.ts'
import type { Link } from '../link.ts'
import { nameFor } from '../reports.ts'
import { Breaker, type BreakerState } from './breaker.ts'
import type { Permit } from './call.ts'
import type { Deadlines } from './deadlines.ts'
import { MAX_KEYS_WITH_STATE } from './limiter.ts'

export interface BreakerReport {
  per: 'key' | 'node'
  /** The key, as in `hotKeys()`, or the node. */
  name: string
  state: BreakerState
}

export interface BreakersParts {
  link: Link
  clock: Clock
  policy: Policy
  emit: Emit
}

export interface Circuit {
  per: 'key' | 'node'
  name: string
  /** One of the keys that it covers. */
  key: Key
  rule: Rule
  breaker: Breaker
}

const MAX_REPORTED = 100

const fingerprints = new WeakMap<Rule, string>()

/** Its `match` does not identify a rule: under layers, several merged rules can have the same one. */
function fingerprintOf(rule: Rule): string {
  let fingerprint = fingerprints.get(rule)
  if (fingerprint === undefined) {
    fingerprint = hash('sha1', JSON.stringify(rule), 'base64').slice(0, 12)
    fingerprints.set(rule, fingerprint)
  }
  return fingerprint
}

/** The breakers of keys and nodes. A rule with `staleIfError` has them too, to learn when to stop asking. */
export class Breakers {
  private readonly parts: BreakersParts
  private readonly deadlines: Deadlines
  private readonly keys = new LRUCache<Key, Circuit>({
    maxSize: MAX_KEYS_WITH_STATE,
    sizeCalculation: (_, key) => 1 + (key.length >> 8),
  })
  private readonly nodes = new LRUCache<string, Circuit>({ max: 1000 })

  constructor(parts: BreakersParts, deadlines: Deadlines) {
    this.parts = parts
    this.deadlines = deadlines
  }

  circuitsOf(key: Key, rule: Rule): Circuit[] {
    if (!rule.breaker && rule.staleIfError === undefined) return []
    const { per } = rule.breaker ?? DEFAULT_BREAKER
    const circuits: Circuit[] = []
    if (per !== 'node') circuits.push(this.circuit('key', key, key, key, rule))
    if (per !== 'key') {
      const node = this.parts.link.nodeOf(key)
      circuits.push(this.circuit('node', `${node} ${fingerprintOf(rule)}`, node, key, rule))
    }
    return circuits
  }

  /** Lets a call through. */
  enter(circuits: readonly Circuit[], blocking: boolean): Permit {
    const epochs = circuits.map(({ breaker }) => breaker.enter())
    const record = (keyFailed: boolean, nodeFailed: boolean): void => {
      const at = this.parts.clock.now()
      for (const [index, { per, breaker }] of circuits.entries()) {
        breaker.record(epochs[index] as number, per === 'key' ? keyFailed : nodeFailed, at)
      }
    }
    const slow = Math.min(...circuits.map(({ breaker }) => breaker.settings.slow))
    // A blocking command is meant to be slow.
    const deadline = { at: 0, expire: () => record(!blocking, !blocking) }
    const start = (now: number): void => {
      deadline.at = now + slow
      this.deadlines.add(deadline)
    }
    const done = (error?: Error): void => {
      if (!this.deadlines.cancel(deadline)) return
      const failed = error !== undefined && !isRedirection(error) && !error.message.startsWith('NOSCRIPT')
      // An error such as WRONGTYPE shows that the node is well.
      record(failed, failed && isUnavailable(error))
    }
    return { start, done }
  }

  /** Those that are not closed. */
  report(): BreakerReport[] {
    return [...this.nodes.values(), ...this.keys.values()]
      .filter(({ breaker }) => breaker.state !== 'closed')
      .slice(0, MAX_REPORTED)
      .map((circuit) => this.describe(circuit))
  }

  /** Keeps the breakers whose rule has not changed. */
  setPolicy(policy: Policy): void {
    for (const circuits of [this.keys, this.nodes]) {
      for (const [id, circuit] of [...circuits]) {
        const rule = policy.ruleFor(circuit.key)
        if (rule && fingerprintOf(rule) === fingerprintOf(circuit.rule)) circuit.rule = rule
        else circuits.delete(id)
      }
    }
  }

  private circuit(per: 'key' | 'node', id: string, name: string, key: Key, rule: Rule): Circuit {
    const circuits = per === 'key' ? this.keys : this.nodes
    const known = circuits.get(id)
    if (known && (known.rule === rule || fingerprintOf(known.rule) === fingerprintOf(rule))) return known
    const breaker = new Breaker(rule.breaker ?? DEFAULT_BREAKER, () =>
      this.parts.emit('breaker', this.describe(circuit)),
    )
    const circuit: Circuit = { per, name: detach(name), key: detach(key), rule, breaker }
    circuits.set(detach(id), circuit)
    return circuit
  }

  private describe({ per, name, breaker }: Circuit): BreakerReport {
    return { per, name: per === 'key' ? nameFor(name, this.parts.policy) : name, state: breaker.state }
  }
}
