/**
 * HyperLogLog (Flajolet et al., 2007) counts distinct keys within about 9%. Its registers merge by their
 * maximum, so a key that many agents load counts once, and no name can be read back from them.
 */
import type { Key } from '../redis/key.ts'
import { hashOf } from './protocol.ts'

const BITS = 7
export const REGISTERS: number = 2 ** BITS

/** An empty list stands for no keys. */
export function addDistinct(registers: number[], key: Key): void {
  while (registers.length < REGISTERS) registers.push(0)
  const hash = hashOf(key)
  const at = hash & (REGISTERS - 1)
  registers[at] = Math.max(registers[at] as number, Math.clz32(hash | (REGISTERS - 1)) + 1)
}

export function mergeDistinct(into: number[], from: readonly number[]): void {
  for (let at = 0; at < from.length; at++)
    into[at] = Math.max(into[at] ?? 0, Math.min(from[at] as number, 32))
}

export function countDistinct(registers: readonly number[]): number {
  const used = registers.filter((rank) => rank > 0)
  const empty = REGISTERS - used.length
  const harmonic = used.reduce((sum, rank) => sum + 2 ** -rank, empty)
  const estimate = ((0.7213 / (1 + 1.079 / REGISTERS)) * REGISTERS ** 2) / harmonic
  return estimate <= 2.5 * REGISTERS && empty > 0 ? REGISTERS * Math.log(REGISTERS / empty) : estimate
}
