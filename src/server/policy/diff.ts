const CONTEXT = 3
/** Past this many pairs of lines, what lies between the first and last change is shown as replaced. */
const MAX_PAIRS = 16_000_000

type Line = `${' ' | '-' | '+'}${string}`

export interface Side {
  name: string
  text: string
}

/** In the unified format. Line endings and a byte order mark are not differences. */
export function unifiedDiff(from: Side, to: Side): string {
  const lines = compare(linesOf(from.text), linesOf(to.text))
  const hunks: { start: number; end: number }[] = []
  for (const [at, line] of lines.entries()) {
    if (line[0] === ' ') continue
    const last = hunks.at(-1)
    if (last && at - CONTEXT <= last.end) last.end = at + CONTEXT + 1
    else hunks.push({ start: Math.max(0, at - CONTEXT), end: at + CONTEXT + 1 })
  }
  if (hunks.length === 0) return ''

  const out = [`--- ${from.name}`, `+++ ${to.name}`]
  let [shownUpTo, oldLine, newLine] = [0, 0, 0]
  for (const { start, end } of hunks) {
    const body = lines.slice(start, end)
    const [olds, news] = ['+', '-'].map((other) => body.filter((line) => line[0] !== other).length) as [
      number,
      number,
    ]
    oldLine += start - shownUpTo
    newLine += start - shownUpTo
    out.push(`@@ -${range(oldLine, olds)} +${range(newLine, news)} @@`, body.join('\n'))
    oldLine += olds
    newLine += news
    shownUpTo = end
  }
  return `${out.join('\n')}\n`
}

function range(before: number, length: number): string {
  return `${length === 0 ? before : before + 1},${length}`
}

function linesOf(text: string): string[] {
  const lines = text.replace(/^\ufeff/, '').split(/\r?\n/)
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines
}

function compare(a: string[], b: string[]): Line[] {
  const shortest = Math.min(a.length, b.length)
  let [head, tail] = [0, 0]
  while (head < shortest && a[head] === b[head]) head++
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++
  const middle = align(a.slice(head, a.length - tail), b.slice(head, b.length - tail))
  return [...marked(' ', a.slice(0, head)), ...middle, ...marked(' ', a.slice(a.length - tail))]
}

/** Keeps a longest common subsequence. */
function align(a: string[], b: string[]): Line[] {
  const width = b.length + 1
  const lines: Line[] = []
  let [i, j] = [0, 0]
  if (a.length * b.length <= MAX_PAIRS) {
    const table = new Uint16Array((a.length + 1) * width)
    const common = (i: number, j: number): number => table[i * width + j] as number
    for (let i = a.length - 1; i >= 0; i--) {
      for (let j = b.length - 1; j >= 0; j--)
        table[i * width + j] =
          a[i] === b[j] ? common(i + 1, j + 1) + 1 : Math.max(common(i + 1, j), common(i, j + 1))
    }
    while (i < a.length && j < b.length) {
      if (a[i] === b[j]) {
        lines.push(` ${a[i++]}`)
        j++
      } else lines.push(common(i + 1, j) >= common(i, j + 1) ? `-${a[i++]}` : `+${b[j++]}`)
    }
  }
  return [...lines, ...marked('-', a.slice(i)), ...marked('+', b.slice(j))]
}

function marked(mark: ' ' | '-' | '+', lines: string[]): Line[] {
  return lines.map((line): Line => `${mark}${line}`)
}
