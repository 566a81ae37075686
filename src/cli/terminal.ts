import { styleText } from 'node:util'

type Style = Parameters<typeof styleText>[0]
export type Paint = (style: Style, text: string) => string

const ERASE_DOWN = '\x1b[J'
const WRAP_OFF = '\x1b[?7l'
const WRAP_ON = '\x1b[?7h'
const cursorUp = (lines: number) => `\r\x1b[${lines}A`

const isLive = (stream: NodeJS.WriteStream) => stream.isTTY && process.env.TERM !== 'dumb'

/** Colours text only for a terminal that wants colour. */
export function painterFor(stream: NodeJS.WriteStream): Paint {
  const colours = isLive(stream) && stream.hasColors()
  return (style, text) => (colours ? styleText(style, text, { validateStream: false }) : text)
}

/** Lines that stay, above a block that is redrawn in place. Without a terminal the block is left out. */
export class LiveOutput {
  readonly #stream: NodeJS.WriteStream
  #height = 0

  constructor(stream: NodeJS.WriteStream) {
    this.#stream = stream
  }

  log(line: string): void {
    this.draw([])
    this.#stream.write(`${line}\n`)
  }

  draw(lines: string[]): void {
    if (!isLive(this.#stream)) return
    const erase = this.#height ? cursorUp(this.#height) + ERASE_DOWN : ''
    // A line that wrapped would put the count of lines to erase out.
    this.#stream.write(erase + WRAP_OFF + lines.map((line) => `${line}\n`).join('') + WRAP_ON)
    this.#height = lines.length
  }
}
