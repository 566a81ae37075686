import { LRUCache } from 'lru-cache'
import type { KeyStats } from '../../detect/key-stats.ts'
import type { Policy } from '../../policy/policy.ts'
import type { CommandSpec } from '../../redis/commands.ts'
import { heavyOf } from '../../redis/heavy.ts'
import type { Argument } from '../../redis/key.ts'
import { bytesOf } from '../../redis/size.ts'
import type { Emit } from '../events.ts'
import { nameFor } from '../reports.ts'

const REPEAT_AFTER_MS = 60_000
const MAX_REMEMBERED = 100

export interface HeavyCommandReport {
  command: string
  /** As in `hotKeys()`. Null for KEYS. */
  key: string | null
  why: 'big' | 'hot' | 'oversized-write' | 'every-key'
  alternative: string
}

export interface HeavyParts {
  policy: Policy
  emit: Emit
}

/** Reports what a guard would be for, with or without one: each command on each key once a minute. */
export class HeavyCommands {
  private readonly parts: HeavyParts
  private readonly recent = new LRUCache<
    string,
    Omit<HeavyCommandReport, 'key'> & { key: string | null; at: number }
  >({
    max: MAX_REMEMBERED,
  })
  private reportedThisMinute = 0
  private minuteEnd = 0

  constructor(parts: HeavyParts) {
    this.parts = parts
  }

  /** A command whose reply was measured. */
  measured(stats: KeyStats, spec: CommandSpec, args: readonly Argument[], now: number): void {
    if (!stats.big && !stats.hot) return
    const { big } = this.parts.policy.settings
    const heavy = heavyOf(spec.name, args)
    if (heavy && stats.big && (heavy.whole || heavy.most >= big.elements))
      this.note(spec.name, stats.key, 'big', heavy.alternative, now)
    else if (heavy?.whole) this.note(spec.name, stats.key, 'hot', heavy.alternative, now)
    else if (stats.big && spec.effect === 'write' && bytesOf(args) >= big.bytes) {
      this.note(spec.name, stats.key, 'oversized-write', 'several smaller writes, or split the value', now)
    }
  }

  keysCommand(now: number): void {
    this.note('keys', null, 'every-key', 'SCAN with MATCH', now)
  }

  /** The most recent first. */
  list(): HeavyCommandReport[] {
    return [...this.recent.values()].map(({ at: _, ...report }) => this.named(report))
  }

  private note(
    name: string,
    key: string | null,
    why: HeavyCommandReport['why'],
    alternative: string,
    now: number,
  ): void {
    const id = `${name} ${key}`
    const known = this.recent.peek(id)
    if (known?.why === why && now - known.at < REPEAT_AFTER_MS) return
    if (now >= this.minuteEnd) {
      this.minuteEnd = now + REPEAT_AFTER_MS
      this.reportedThisMinute = 0
    }
    if (this.reportedThisMinute++ >= MAX_REMEMBERED) return
    const report = { command: name.toUpperCase(), key, why, alternative }
    this.recent.set(id, { ...report, at: now })
    this.parts.emit('heavy', this.named(report))
  }

  private named(report: HeavyCommandReport): HeavyCommandReport {
    return { ...report, key: report.key === null ? null : nameFor(report.key, this.parts.policy) }
  }
}
