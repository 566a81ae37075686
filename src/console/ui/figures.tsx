import type { ComponentChildren, VNode } from 'preact'
import { type Figure, percent } from '../data/format.ts'
import type { Tone } from './text.tsx'

export function Stat({
  label,
  value,
  note,
  tone,
}: {
  label: string
  value: string
  note?: ComponentChildren
  tone?: Tone
}): VNode {
  return (
    <div class={`stat ${tone ?? ''}`}>
      <dt>{label}</dt>
      <dd class="value">{value}</dd>
      {note && <dd class="muted">{note}</dd>}
    </div>
  )
}

/** A share from 0 to 1, as a bar and a figure. An unknown one has no bar. */
export function Meter({ share, tone = 'info', text }: { share: Figure; tone?: Tone; text?: string }): VNode {
  return (
    <span class={`meter ${tone}`}>
      <span>{text ?? percent(share)}</span>
      <span class={typeof share === 'number' ? 'track' : 'track blank'}>
        <span style={{ width: `${Math.min(1, share ?? 0) * 100}%` }} />
      </span>
    </span>
  )
}

const WIDTH = 96
const HEIGHT = 22

/** Oldest first, on a scale from zero. The line breaks where nothing is known. */
export function Sparkline({ values, label }: { values: readonly Figure[]; label: string }): VNode {
  const top = Math.max(...values.map((value) => value ?? 0)) || 1
  const step = WIDTH / Math.max(1, values.length - 1)
  const runs: [x: string, y: string][][] = []
  for (const [index, value] of values.entries()) {
    if (typeof value !== 'number') continue
    if (typeof values[index - 1] !== 'number') runs.push([])
    runs.at(-1)?.push([(index * step).toFixed(1), (HEIGHT - 1 - (value / top) * (HEIGHT - 3)).toFixed(1)])
  }
  const line = (run: string[][]): string => `M${run.join('L')}h0`
  return (
    <svg class="sparkline" viewBox={`0 0 ${WIDTH} ${HEIGHT}`} role="img" aria-label={label}>
      <path class="area" d={runs.map((run) => `${line(run)}V${HEIGHT}H${run[0]?.[0]}Z`).join('')} />
      <path class="line" d={runs.map(line).join('')} />
    </svg>
  )
}
