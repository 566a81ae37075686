import { corrupt } from './fault.ts'
import type { Input } from './input.ts'

/** How far back a reference can point. */
export const LZF_HISTORY = 8192
/** The most that one instruction produces. */
export const LZF_RUN = 264

/** Runs one LZF instruction, writing at `at` as much as fits. Returns where its whole output would end. */
export function inflateStep(input: Input, out: Uint8Array, at: number): number {
  const control = input.byte()
  let source: Uint8Array = input.bytes
  let count = control + 1
  let from: number
  if (control < 32) {
    from = input.take(count)
  } else {
    source = out
    count = (control >> 5) + (control >= 0xe0 ? input.byte() : 0) + 2
    from = at - (((control & 31) << 8) | input.byte()) - 1
    if (from < 0) throw corrupt('a compressed string refers to bytes before its start')
  }
  // Byte by byte, because a reference may overlap its own output.
  for (let to = at, end = Math.min(at + count, out.length); to < end; ) out[to++] = source[from++] as number
  return at + count
}
