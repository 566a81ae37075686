// Collet's xxHash32 with seed 0, which LZ4 frames use for their checksums.

const P1 = 0x9e3779b1
const P2 = 0x85ebca77
const P3 = 0xc2b2ae3d
const P4 = 0x27d4eb2f
const P5 = 0x165667b1
const STRIPE = 16

const turn = (word: number, bits: number) => (word << bits) | (word >>> (32 - bits))

export class XxHash32 {
  readonly #lanes = Int32Array.of(P1 + P2, P2, 0, -P1)
  /** The bytes after the last whole stripe. */
  #rest: Buffer = Buffer.alloc(0)
  #length = 0

  update(piece: Buffer): this {
    const bytes = this.#rest.length > 0 ? Buffer.concat([this.#rest, piece]) : piece
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length)
    const lanes = this.#lanes
    const whole = bytes.length - (bytes.length % STRIPE)
    for (let at = 0; at < whole; at += 4) {
      const lane = (at >> 2) & 3
      lanes[lane] = Math.imul(turn((lanes[lane] as number) + Math.imul(view.getInt32(at, true), P2), 13), P1)
    }
    this.#rest = Buffer.from(bytes.subarray(whole))
    this.#length += piece.length
    return this
  }

  /** As a signed number. */
  digest(): number {
    const rest = this.#rest
    const [a = 0, b = 0, c = 0, d = 0] = this.#lanes
    let hash = this.#length < STRIPE ? P5 : turn(a, 1) + turn(b, 7) + turn(c, 12) + turn(d, 18)
    hash += this.#length | 0
    let at = 0
    for (; at + 4 <= rest.length; at += 4)
      hash = Math.imul(turn(hash + Math.imul(rest.readInt32LE(at), P3), 17), P4)
    for (const byte of rest.subarray(at)) hash = Math.imul(turn(hash + Math.imul(byte, P5), 11), P1)
    hash = Math.imul(hash ^ (hash >>> 15), P2)
    hash = Math.imul(hash ^ (hash >>> 13), P3)
    return hash ^ (hash >>> 16)
  }
}
