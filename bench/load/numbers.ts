/** The nearest-rank quantile, or NaN of no values. */
export function quantile(values: ArrayLike<number>, share: number): number {
  const sorted = new Float64Array(values).sort()
  return sorted[Math.max(0, Math.ceil(sorted.length * share) - 1)] ?? Number.NaN
}

/** Uniform numbers in [0, 1) from Marsaglia's 32-bit xorshift, so that runs send the same keys. */
export function seededRandom(seed = 0x2545f491): () => number {
  const state = Int32Array.of(seed)
  return () => {
    let bits = state[0] as number
    bits ^= bits << 13
    bits ^= bits >>> 17
    bits ^= bits << 5
    state[0] = bits
    return (bits >>> 0) / 2 ** 32
  }
}

/** Draws ranks from 0, with the chance of rank r proportional to 1 / (r + 1)^exponent. */
export function zipfSampler(size: number, exponent: number, random: () => number): () => number {
  const cumulative = new Float64Array(size)
  let total = 0
  for (let rank = 0; rank < size; rank++) {
    total += (rank + 1) ** -exponent
    cumulative[rank] = total
  }
  return () => {
    const point = random() * total
    let low = 0
    let high = size - 1
    while (low < high) {
      const middle = (low + high) >>> 1
      if ((cumulative[middle] as number) < point) low = middle + 1
      else high = middle
    }
    return low
  }
}
