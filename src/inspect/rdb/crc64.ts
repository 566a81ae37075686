// CRC-64/Jones, reflected, which ends every dump from version 5 on. It takes eight bytes a step (Kounavis and
// Berry's slicing-by-8) and holds the sum as two 32-bit halves, because BigInt would allocate on every step.

const POLYNOMIAL_HIGH = 0x95ac9329
const POLYNOMIAL_LOW = 0xac4bc9b5

/** Entry 256 * n + b is the sum of byte b followed by n zero bytes. */
const LOW = new Int32Array(8 * 256)
const HIGH = new Int32Array(8 * 256)

for (let byte = 0; byte < 256; byte++) {
  let low = byte
  let high = 0
  for (let entry = byte; entry < LOW.length; entry += 256) {
    for (let bit = 0; bit < 8; bit++) {
      const carry = -(low & 1)
      low = ((low >>> 1) | (high << 31)) ^ (POLYNOMIAL_LOW & carry)
      high = (high >>> 1) ^ (POLYNOMIAL_HIGH & carry)
    }
    LOW[entry] = low
    HIGH[entry] = high
  }
}

/** Short calls are compiled as a whole. One long loop would be compiled while it ran, and thrown away at its end. */
const RUN = 1024

export class Crc64 {
  /** The low half, then the high. */
  readonly sum = new Int32Array(2)

  /** Adds the first `length` bytes of `view`. */
  update(view: DataView, length: number): void {
    const whole = length - (length % 8)
    for (let at = 0; at < whole; at += RUN) addWords(this.sum, view, at, Math.min(at + RUN, whole))
    for (let at = whole; at < length; at++) addByte(this.sum, view.getUint8(at))
  }
}

function addWords(sum: Int32Array, view: DataView, start: number, end: number): void {
  const lows = LOW
  const highs = HIGH
  let low = sum[0] as number
  let high = sum[1] as number
  for (let at = start; at < end; at += 8) {
    const first = low ^ view.getInt32(at, true)
    const second = high ^ view.getInt32(at + 4, true)
    const a = 0x700 | (first & 255)
    const b = 0x600 | ((first >>> 8) & 255)
    const c = 0x500 | ((first >>> 16) & 255)
    const d = 0x400 | (first >>> 24)
    const e = 0x300 | (second & 255)
    const f = 0x200 | ((second >>> 8) & 255)
    const g = 0x100 | ((second >>> 16) & 255)
    const h = second >>> 24
    low = mix(lows, a, b, c, d) ^ mix(lows, e, f, g, h)
    high = mix(highs, a, b, c, d) ^ mix(highs, e, f, g, h)
  }
  sum[0] = low
  sum[1] = high
}

function addByte(sum: Int32Array, byte: number): void {
  const low = sum[0] as number
  const high = sum[1] as number
  const entry = (low ^ byte) & 255
  sum[0] = ((low >>> 8) | (high << 24)) ^ (LOW[entry] as number)
  sum[1] = (high >>> 8) ^ (HIGH[entry] as number)
}

const mix = (table: Int32Array, a: number, b: number, c: number, d: number): number =>
  (table[a] as number) ^ (table[b] as number) ^ ((table[c] as number) ^ (table[d] as number))
