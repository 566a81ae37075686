/** Exact counts, to hold estimates against. */
export class Tally extends Map<string, number> {
  add(key: string) {
    const count = (this.get(key) ?? 0) + 1
    this.set(key, count)
    return count
  }

  top(limit: number) {
    return [...this].sort((a, b) => b[1] - a[1]).slice(0, limit)
  }
}

/** A key whose chance falls with its number, close to Zipf's law. */
export const skewed = (random: () => number, keys = 1e6) => `item:${Math.floor(keys ** random())}`
