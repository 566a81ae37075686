/**
 * What jemalloc hands out for a request: four size classes to each doubling. Up to 64 bytes, the copy bundled
 * with the server steps by 8 and a distribution's by 16. A dump does not say which ran, so this is their mean.
 */
export function allocated(size: number): number {
  if (size <= 8) return 8
  if (size <= 64) return (((size + 7) & ~7) + ((size + 15) & ~15)) >> 1
  if (size <= 128) return (size + 15) & ~15
  const step = powerOfTwoFor(size) / 8
  return Math.ceil(size / step) * step
}

/** The least power of two that is at least `size`, for sizes from 1. */
export function powerOfTwoFor(size: number): number {
  return size <= 2 ** 30 ? 1 << (32 - Math.clz32(size - 1)) : 2 ** Math.ceil(Math.log2(size))
}

/** The server's string: a header that grows with the length, the bytes and a terminator. */
export function sdsSize(length: number): number {
  return (
    length + 1 + (length < 32 ? 1 : length < 0x100 ? 3 : length < 0x10000 ? 5 : length < 2 ** 32 ? 9 : 17)
  )
}
