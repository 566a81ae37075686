import type { Random } from '../src/base/random.ts'
import { seededRandom } from '../test/support/clock.ts'

/** Seeded choices. */
export class Dice {
  private readonly random: Random

  constructor(seed: number) {
    this.random = seededRandom(seed)
  }

  /** Dice for a number of throws that depends on timing, which would put every later one of these out of step. */
  fork(): Dice {
    return new Dice(this.between(1, 2 ** 31))
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.random() * (most - least + 1))
  }

  chance(probability: number): boolean {
    return this.random() < probability
  }

  pick<T>(items: readonly T[]): T {
    return items[this.between(0, items.length - 1)] as T
  }

  shuffled<T>(items: readonly T[]): T[] {
    const left = [...items]
    return items.flatMap(() => left.splice(this.between(0, left.length - 1), 1))
  }
}
