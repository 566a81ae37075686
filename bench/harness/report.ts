import type { Bench } from './context.ts'

/** Each file in suites/ exports a list of these as `cases`. */
export interface Case {
  /** What a command-line filter is matched against. */
  name: string
  title: string
  run(bench: Bench): Promise<Report>
}

export interface Report {
  /** How the figures were measured. */
  method: string
  /** Each row maps column headings to cells. */
  rows: Row[]
  targets?: Target[]
}

export type Row = Record<string, string>

export interface Target {
  name: string
  goal: string
  measured: string
  met: boolean
}

function renderTable(rows: Row[]): string {
  const headings = Object.keys(rows[0] ?? {})
  return [headings, headings.map(() => '---'), ...rows.map((row) => headings.map((heading) => row[heading]))]
    .map((cells) => `| ${cells.join(' | ')} |`)
    .join('\n')
}

export function renderReport({ method, rows }: Report): string {
  return `${method}\n\n${renderTable(rows)}`
}

export function renderTargets(targets: Target[]): string {
  return renderTable(
    targets.map(({ name, goal, measured, met }) => ({
      Case: name,
      Target: goal,
      Measured: measured,
      Result: met ? 'met' : '**missed**',
    })),
  )
}

export const figure = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 }).format
export const times = (ratio: number): string => `${figure(ratio)}x`
export const percent = (share: number): string => `${figure(share * 100)}%`
export const millis = (ms: number): string => (Number.isFinite(ms) ? `${figure(ms)} ms` : 'not reached')
export const megabytes = (bytes: number): string => `${figure(bytes / 1e6)} MB`
