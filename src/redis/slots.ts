import { type Key, toArgument } from './key.ts'
import { toWire } from './resp/wire.ts'

export const SLOT_COUNT = 16384

/** CRC-16/XMODEM, which the cluster specification prescribes. */
const CRC_TABLE = Uint16Array.from({ length: 256 }, (_, byte) => {
  let crc = byte << 8
  for (let bit = 0; bit < 8; bit++) crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1
  return crc
})

/** The cluster slot as the server computes it: only the first `{...}` can be a tag, and only if not empty. */
export function slotOf(key: Key): number {
  const bytes = toWire(toArgument(key))
  const open = bytes.indexOf('{')
  const close = open < 0 ? -1 : bytes.indexOf('}', open + 1)
  const tagged = close > open + 1
  let crc = 0
  for (let i = tagged ? open + 1 : 0, end = tagged ? close : bytes.length; i < end; i++) {
    crc = ((crc << 8) & 0xffff) ^ (CRC_TABLE[(crc >> 8) ^ bytes.charCodeAt(i)] as number)
  }
  return crc % SLOT_COUNT
}
