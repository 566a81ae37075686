import { visible } from '../inspect/text.ts'
import type { Paint } from './terminal.ts'

export interface Column<Row> {
  title: string
  /** Plain text. Control characters are escaped, so it may hold any key name. */
  cell(row: Row, index: number): string
  align?: 'left' | 'right'
  /** A wider cell loses its middle. */
  maxWidth?: number
  style?(row: Row): Parameters<Paint>[0] | undefined
}

const ASCII = /^[ -~]*$/
const NO_WIDTH = /^[\p{M}\p{Cf}]+$/u
const DOUBLE_WIDTH =
  /^[\u1100-\u115f\u2e80-\u303e\u3041-\ua4cf\uac00-\ud7a3\uf900-\ufaff\ufe30-\ufe6f\uff00-\uff60\uffe0-\uffe6\u{20000}-\u{3fffd}\p{Emoji_Presentation}]|\ufe0f/u

let segmenter: Intl.Segmenter | undefined

function charactersOf(text: string): string[] {
  if (ASCII.test(text)) return [...text]
  segmenter ??= new Intl.Segmenter()
  return Array.from(segmenter.segment(text), ({ segment }) => segment)
}

const columnsOf = (char: string) => (NO_WIDTH.test(char) ? 0 : DOUBLE_WIDTH.test(char) ? 2 : 1)

/** How many columns of a terminal the text takes. */
export const widthOf = (text: string) => charactersOf(text).reduce((sum, char) => sum + columnsOf(char), 0)

function take(chars: string[], width: number): string[] {
  let used = 0
  return chars.filter((char) => {
    used += columnsOf(char)
    return used <= width
  })
}

// Names differ most at their two ends: the namespace and the id.
function shorten(text: string, width: number): string {
  if (widthOf(text) <= width) return text
  const chars = charactersOf(text)
  const tail = Math.floor((width - 1) / 3)
  return [...take(chars, width - 1 - tail), '…', ...take(chars.toReversed(), tail).reverse()].join('')
}

/** The lines of an aligned table, titles first. */
export function table<Row>(columns: Column<Row>[], rows: Row[], paint: Paint = (_, text) => text): string[] {
  const laidOut = columns.map(({ title, cell, align, maxWidth = Number.POSITIVE_INFINITY, style }) => {
    const texts = [title, ...rows.map((row, index) => shorten(visible(cell(row, index)), maxWidth))]
    const width = texts.reduce((widest, text) => Math.max(widest, widthOf(text)), 0)
    return texts.map((text, line) => {
      const look = line ? style?.(rows[line - 1] as Row) : 'dim'
      const shown = look && text ? paint(look, text) : text
      const gap = ' '.repeat(width - widthOf(text))
      return align === 'right' ? gap + shown : shown + gap
    })
  })
  return Array.from({ length: rows.length + 1 }, (_, line) =>
    laidOut
      .map((cells) => cells[line])
      .join('  ')
      .trimEnd(),
  )
}
