import { type Argument, detach } from '../key.ts'
import { splitInline } from './inline.ts'
import { command, fromWire, type Wire } from './wire.ts'

export interface Request {
  /** As typed, in any letter case. */
  name: Wire
  args: Argument[]
  /** The whole command as an array of bulk strings, which every server reads as this parser did. */
  frame: Wire
}

export interface RequestLimits {
  words: number
  bytes: number
}

/** The connection cannot be read any further. */
export class ProtocolError extends Error {}

const MAX_INLINE_BYTES = 65_536
const [CR, LF, DOLLAR, STAR, ZERO] = [0x0d, 0x0a, 0x24, 0x2a, 0x30]
const MAX_DIGITS = 10
const [INCOMPLETE, MALFORMED] = [-1, -2]

const MAX_NAME_BYTES = 32
const recentNames: Wire[] = new Array(256).fill('')

/** The same string as last time where it can be, since looking up a new one costs a call into the runtime. */
function nameAt(text: Wire, start: number, end: number): Wire {
  const size = end - start
  if (size > MAX_NAME_BYTES) return text.slice(start, end)
  let place = 0
  for (let at = start; at < end; at++) place = (place * 31 + text.charCodeAt(at)) & 0xff
  const recent = recentNames[place] as Wire
  let same = recent.length === size
  for (let at = 0; same && at < size; at++) same = recent.charCodeAt(at) === text.charCodeAt(start + at)
  if (!same) recentNames[place] = detach(text.slice(start, end))
  return recentNames[place] as Wire
}

/**
 * Reads commands one at a time, so that its owner can stop and go on later. It is stricter than Redis, since a
 * frame that the two read differently would put one client's replies out of step with every other's.
 */
export class RequestParser {
  limits: RequestLimits
  private text: Wire = ''
  private at = 0
  private ascii = true
  /** Chunks that are not joined to `text` until there are `needed` bytes, so that none is copied twice. */
  private queued: Wire = ''
  private queuedAscii = true
  private needed = 1
  /** A command that the end of `text` cut, with its bytes so far as its frame. */
  private partial: Request | undefined
  private wordsDue = 0
  /** Where the line that `number` last read ends. */
  private lineEnd = 0

  constructor(limits: RequestLimits) {
    this.limits = limits
  }

  /** The bytes that are held. */
  get size(): number {
    return this.text.length - this.at + this.queued.length + (this.partial?.frame.length ?? 0)
  }

  /** Copies the first `length` bytes. */
  push(bytes: Buffer, length: number = bytes.length): void {
    const chunk = bytes.toString('latin1', 0, length)
    this.queued += chunk
    this.queuedAscii &&= Buffer.byteLength(chunk) === length
  }

  /** The next whole command, if there is one. Throws a ProtocolError. */
  next(): Request | undefined {
    for (;;) {
      if (this.text.length - this.at < this.needed && !this.refill()) return undefined
      this.needed = 1
      const request = this.partial || this.text.charCodeAt(this.at) === STAR ? this.array() : this.inline()
      if (request) return request
    }
  }

  private refill(): boolean {
    const rest = this.text.slice(this.at)
    this.text = rest
    this.at = 0
    if (rest.length + this.queued.length < this.needed) return false
    this.ascii = (this.ascii || rest === '') && this.queuedAscii
    this.text = rest + this.queued
    this.queued = ''
    this.queuedAscii = true
    return true
  }

  private array(): Request | undefined {
    const { text, limits, ascii } = this
    const start = this.at
    let request = this.partial
    let due = this.wordsDue
    let at = start
    if (!request) {
      due = this.number(at + 1)
      if (due === INCOMPLETE) return this.wait(text.length - at + 1)
      if (due === MALFORMED || due > limits.words)
        throw new ProtocolError(`invalid multibulk length; the most is ${limits.words}`)
      at = this.at = this.lineEnd
      if (due === 0) return undefined
      request = { name: '', args: new Array(due - 1), frame: '' }
    }
    const { args } = request
    const room = start + limits.bytes - request.frame.length
    let needed = 1
    for (; due > 0 && at < text.length; due--) {
      if (text.charCodeAt(at) !== DOLLAR)
        throw new ProtocolError("expected '$': a command is a flat array of bulk strings")
      const size = this.number(at + 1)
      const end = this.lineEnd + size
      if (size === MALFORMED || (size >= 0 && end > room))
        throw new ProtocolError(`invalid bulk length; a command has at most ${limits.bytes} bytes`)
      if (size === INCOMPLETE || end + 2 > text.length) {
        needed = (size === INCOMPLETE ? text.length + 1 : end + 2) - at
        break
      }
      if (text.charCodeAt(end) !== CR || text.charCodeAt(end + 1) !== LF)
        throw new ProtocolError('a bulk string is not as long as it says')
      if (due > args.length) request.name = nameAt(text, this.lineEnd, end)
      else {
        const word = text.slice(this.lineEnd, end)
        args[args.length - due] = ascii ? word : fromWire(word)
      }
      at = end + 2
    }
    request.frame += text.slice(start, at)
    this.at = at
    this.wordsDue = due
    this.partial = due > 0 ? request : undefined
    return due > 0 ? this.wait(needed) : request
  }

  /** A line of digits with no leading zero. */
  private number(from: number): number {
    const { text } = this
    let value = 0
    for (let at = from; at + 1 < text.length; at++) {
      const code = text.charCodeAt(at)
      if (code === CR && at > from && text.charCodeAt(at + 1) === LF) {
        this.lineEnd = at + 2
        return value
      }
      if (code < ZERO || code > ZERO + 9 || (value === 0 && at > from) || at - from >= MAX_DIGITS)
        return MALFORMED
      value = value * 10 + code - ZERO
    }
    return INCOMPLETE
  }

  private inline(): Request | undefined {
    const { text, at, limits } = this
    const end = text.indexOf('\n', at)
    if ((end < 0 ? text.length : end) - at > Math.min(MAX_INLINE_BYTES, limits.bytes))
      throw new ProtocolError('too big inline request')
    if (end < 0) return this.wait(text.length - at + 1)
    this.at = end + 1
    const words = splitInline(text.slice(at, end))
    if (!words) throw new ProtocolError('unbalanced quotes in request')
    const [name, ...rest] = words
    const args = rest.map(fromWire)
    return name === undefined ? undefined : { name, args, frame: command(fromWire(name), args) }
  }

  private wait(bytes: number): undefined {
    this.needed = bytes
    return undefined
  }
}
