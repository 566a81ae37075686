import type { Wire } from './wire.ts'

export const MAX_REPLY_BYTES: number = 128 * 1024 * 1024

const [CR, ZERO, MINUS] = [0x0d, 0x30, 0x2d]

/** By a line's first byte: a length of bytes follows, or that many elements, or twice as many, or nothing. */
const [UNKNOWN, SIMPLE, SIZED, LIST, PAIRS, ATTRIBUTES] = [0, 1, 2, 3, 4, 5]
const KINDS = new Uint8Array(256)
for (const [kind, bytes] of ['', '+-:,_#(', '$=!', '*~>', '%', '|'].entries())
  for (const byte of bytes) KINDS[byte.charCodeAt(0)] = kind

/**
 * Finds where each RESP2 or RESP3 reply ends, without decoding it. Nesting needs no stack: it is enough to
 * count the elements that are still due. No byte is looked at twice, apart from a line that a chunk cut.
 */
export class ReplyFramer {
  /** Gets `undefined` in place of a reply over the limit. */
  private readonly onFrame: (frame: Wire | undefined) => void
  private readonly maxBytes: number
  /** The part of the current reply that earlier chunks held, unless it is too large. */
  private head: Wire | undefined = ''
  private cutLine: Wire = ''
  private elementsDue = 1
  private bytesDue = 0

  constructor(onFrame: (frame: Wire | undefined) => void, maxBytes: number = MAX_REPLY_BYTES) {
    this.onFrame = onFrame
    this.maxBytes = maxBytes
  }

  /** Throws if the bytes are not RESP. */
  push(chunk: Wire): void {
    const text = this.cutLine + chunk
    const { length } = text
    let due = this.elementsDue
    let start = 0
    let at = this.bytesDue
    while (at <= length) {
      if (due === 0) {
        const { head } = this
        this.head = ''
        this.onFrame(head === undefined ? undefined : head + text.slice(start, at))
        start = at
        due = 1
      }
      if (at === length) break
      const kind = KINDS[text.charCodeAt(at)] as number
      if (kind === UNKNOWN) throw new Error('its reply is not in the Redis protocol')
      let end = at + 1
      let size = 0
      if (kind === SIMPLE || (end < length && text.charCodeAt(end) === MINUS)) {
        end = text.indexOf('\r', end)
        size = -1
      } else {
        for (; end < length && text.charCodeAt(end) !== CR; end++)
          size = size * 10 + text.charCodeAt(end) - ZERO
      }
      if (end < 0 || end + 2 > length) break
      at = end + 2
      due--
      if (size < 0) continue
      if (kind === SIZED) at += size + 2
      else due += kind === LIST ? size : kind === PAIRS ? 2 * size : kind === ATTRIBUTES ? 2 * size + 1 : 0
    }
    const read = Math.min(at, length)
    if (this.head !== undefined)
      this.head =
        this.head.length + at - start > this.maxBytes ? undefined : this.head + text.slice(start, read)
    this.cutLine = text.slice(read)
    this.bytesDue = at - read
    this.elementsDue = due
  }
}

/** The elements of one whole array, as the bytes that they are. */
export function elementsOf(frame: Wire): Wire[] {
  const elements: Wire[] = []
  new ReplyFramer((element) => elements.push(element as Wire)).push(frame.slice(frame.indexOf('\n') + 1))
  return elements
}
