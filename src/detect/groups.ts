import { detach } from '../redis/key.ts'
import { Counts } from './counts.ts'
import { Meter } from './meter.ts'

const OVERFLOW = '{other}'
const FORGET_AFTER_MS = 600_000

/** The traffic of many keys together: a template or a node. */
export class Group {
  readonly name: string
  readonly meter: Meter
  /** Closed windows only. */
  readonly closed: Counts = new Counts()
  usedAt: number

  constructor(name: string, now: number) {
    this.name = name
    this.meter = new Meter(now)
    this.usedAt = now
  }

  totals(): Counts {
    return new Counts().add(this.closed).add(this.meter.window)
  }
}

/** At most `limit` groups by name. The rest are counted together as `{other}`. */
export class Groups {
  private readonly groups = new Map<string, Group>()
  private readonly limit: number

  constructor(limit: number) {
    this.limit = limit
  }

  get(name: string, now: number): Group {
    let group = this.groups.get(name)
    if (!group) {
      if (name !== OVERFLOW && this.groups.size >= this.limit - 1) return this.get(OVERFLOW, now)
      group = new Group(detach(name), now)
      this.groups.set(group.name, group)
    }
    return group
  }

  all(): Group[] {
    return [...this.groups.values()]
  }

  clear(): void {
    this.groups.clear()
  }

  roll(now: number): void {
    for (const group of this.groups.values()) {
      if (group.meter.window.accesses > 0) group.usedAt = now
      group.closed.add(group.meter.window)
      group.meter.roll(now)
      if (now - group.usedAt > FORGET_AFTER_MS) this.groups.delete(group.name)
    }
  }
}
