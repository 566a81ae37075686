import type { Argument } from '../../redis/key.ts'

export interface MonitorCommand {
  /** Seconds, by the server's clock. */
  at: number
  db: number
  /** Lower case. */
  name: string
  /** An argument that is too long to be a followed key is cut short, and stays too long to be one. */
  args: Argument[]
}

/** MONITOR prints values in full. Arguments that start later in a line are not read. */
export const MAX_LINE_BYTES = 1024 * 1024
/** Above four printed characters for each of four bytes for each character of the longest followed key. */
const MAX_PRINTED_ARGUMENT = 20_000

const BOM = '\xef\xbb\xbf'
// The client's address may hold brackets of its own: [0 [::1]:6000].
const HEAD = /^\s{0,16}\+?(\d{1,12}\.\d{1,9}) \[(\d{1,9}) .{0,300}?\] (?=")/
const NOTHING = /^\s*(\+?OK)?\s*$/
const PLAIN = /^[ -[\]-~]*$/
const ESCAPE = /\\(?:x([0-9a-fA-F]{2})|(.))/gs
const CONTROLS: Record<string, string> = { n: '\n', r: '\r', t: '\t', a: '\x07', b: '\b' }
const BACKSLASH = 0x5c

/** Reads the output of MONITOR, from the wire or as redis-cli prints it, in chunks that may end anywhere. */
export class MonitorReader {
  /** Lines that were neither a command nor blank. */
  unreadable = 0
  firstUnreadableLine: number | undefined
  readonly #onCommand: (command: MonitorCommand) => void
  #lines = 0
  /** Latin-1, so that one character is one byte. */
  #pending = ''

  constructor(onCommand: (command: MonitorCommand) => void) {
    this.#onCommand = onCommand
  }

  write(chunk: Buffer): void {
    for (let from = 0; from < chunk.length; ) {
      const newline = chunk.indexOf(0x0a, from)
      const to = newline < 0 ? chunk.length : newline
      const room = MAX_LINE_BYTES - this.#pending.length
      if (room > 0) this.#pending += chunk.toString('latin1', from, Math.min(to, from + room))
      if (newline >= 0) this.end()
      from = to + 1
    }
  }

  /** Reads a last line that has no line end. */
  end(): void {
    const text = this.#pending
    this.#pending = ''
    this.#lines++
    const line = text.startsWith(BOM) ? text.slice(BOM.length) : text
    const command = parseLine(line, text.length === MAX_LINE_BYTES)
    if (command) {
      this.#onCommand(command)
    } else if (!NOTHING.test(line.trim())) {
      this.unreadable++
      this.firstUnreadableLine ??= this.#lines
    }
  }
}

function parseLine(text: string, cut: boolean): MonitorCommand | undefined {
  const line = text.trimEnd()
  const head = HEAD.exec(line)
  if (!head) return undefined
  const words: Argument[] = []
  for (let at = head[0].length; at < line.length; ) {
    const close = line[at] === '"' ? closingQuote(line, at + 1) : -1
    if (close < 0 && cut) break
    if (close < 0 || (close + 1 < line.length && line[close + 1] !== ' ')) return undefined
    words.push(decode(line.slice(at + 1, Math.min(close, at + MAX_PRINTED_ARGUMENT))))
    at = close + 2
  }
  const name = words.shift()
  if (typeof name !== 'string' || name.length > 64) return undefined
  return { at: Number(head[1]), db: Number(head[2]), name: name.toLowerCase(), args: words }
}

function closingQuote(line: string, from: number): number {
  for (let at = line.indexOf('"', from); at >= 0; at = line.indexOf('"', at + 1)) {
    let backslashes = 0
    while (line.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++
    if (backslashes % 2 === 0) return at
  }
  return -1
}

function decode(printed: string): Argument {
  if (PLAIN.test(printed)) return printed
  const bytes = printed.replace(ESCAPE, (_, hex: string | undefined, char: string) =>
    hex ? String.fromCharCode(Number.parseInt(hex, 16)) : (CONTROLS[char] ?? char),
  )
  return Buffer.from(bytes, 'latin1')
}
