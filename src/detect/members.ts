import { detach, type Key } from '../redis/key.ts'

const SLOTS = 32
const MAX_MEMBER_LENGTH = 128

/**
 * The most used members of one collection, by Space-Saving (Metwally et al., ICDT 2005): a new member takes
 * over the least counted slot and inherits its count as an error. Any member with more than 1/32 of the
 * accesses is present, and the share reported, which leaves out the error, is never too high.
 */
export class TopMembers {
  private readonly slots = new Map<Key, { count: number; error: number }>()
  private total = 0

  add(member: Key): void {
    this.total++
    const slot = this.slots.get(member)
    if (slot) slot.count++
    else if (member.length <= MAX_MEMBER_LENGTH) {
      const error = this.slots.size < SLOTS ? 0 : this.dropLeast()
      this.slots.set(detach(member), { count: error + 1, error })
    }
  }

  /** Lets old accesses fade. */
  age(): void {
    this.total *= 0.8
    for (const slot of this.slots.values()) {
      slot.count *= 0.8
      slot.error *= 0.8
    }
  }

  top(limit: number): { member: Key; share: number }[] {
    return [...this.slots]
      .map(([member, { count, error }]) => ({ member, share: (count - error) / this.total }))
      .sort((a, b) => b.share - a.share)
      .slice(0, limit)
  }

  private dropLeast(): number {
    let least = ''
    let leastCount = Number.POSITIVE_INFINITY
    for (const [member, { count }] of this.slots) {
      if (count >= leastCount) continue
      least = member
      leastCount = count
    }
    this.slots.delete(least)
    return leastCount
  }
}
