import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import uPlot from 'uplot'
import { compact, dateAndTime, type Figure, type Format, rate, timeOfDay } from '../data/format.ts'
import { useStore } from '../data/store.ts'
import { isDark } from '../shell/theme.ts'

export interface Series<Point> {
  label: string
  /** The name of a colour in base.css. */
  colour: 'demand' | 'redis' | 'other'
  pick(point: Point): Figure
}

interface ChartProps<Point> {
  label: string
  /** Oldest first. */
  points: readonly Point[]
  series: Series<Point>[]
  from: number
  to: number
  format?: Format
  axis?: Format
  height?: number
}

/** A canvas knows no CSS variables. */
function resolve(element: HTMLElement, colour: string, opacity = 100): string {
  element.style.color = `color-mix(in srgb, var(--${colour}) ${opacity}%, transparent)`
  return getComputedStyle(element).color
}

function optionsFor<Point>(element: HTMLElement, props: ChartProps<Point>): uPlot.Options {
  const { series, axis = compact, height = 190 } = props
  const look = {
    stroke: resolve(element, 'muted'),
    font: `11px ${getComputedStyle(element).fontFamily}`,
    grid: { stroke: resolve(element, 'line'), width: 1 },
    ticks: { show: false },
  }
  const times = (_: uPlot, ticks: number[], __: number, ___: number, stepMs: number): string[] =>
    ticks.map((at) =>
      (stepMs >= 6 * 3_600_000 ? dateAndTime : timeOfDay)(at).slice(0, stepMs < 60_000 ? undefined : -3),
    )
  return {
    width: element.clientWidth,
    height,
    ms: 1,
    padding: [10, 24, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false } },
    scales: { y: { range: (_, __, top) => [0, top > 0 ? top * 1.12 : 1] } },
    axes: [
      { ...look, grid: { show: false }, size: 28, space: 100, values: times },
      { ...look, size: 58, space: 36, values: (_, ticks) => ticks.map(axis) },
    ],
    series: [
      {},
      ...series.map(({ colour }) => ({
        stroke: resolve(element, colour),
        fill: resolve(element, colour, 10),
        width: 1.75,
        // Colour is not the only thing that tells the lines apart.
        dash: colour === 'redis' ? [6, 3] : undefined,
        points: { show: (plot: uPlot) => plot.data[0].length < 3 },
      })),
    ],
  }
}

/** Lines over time. They break where nothing was measured, and the legend gives the values under the pointer. */
export function Chart<Point extends { at: number; stepMs: number }>(props: ChartProps<Point>): VNode {
  const { label, points, series, from, to, format = rate } = props
  const box = useRef<HTMLDivElement>(null)
  const [plot, setPlot] = useState<uPlot>()
  const [pointed, setPointed] = useState<number | null>()
  const dark = useStore(isDark)

  useEffect(() => {
    const element = box.current as HTMLElement
    const hooks = { setCursor: [({ cursor }: uPlot) => setPointed(cursor.idx)] }
    const made = new uPlot({ ...optionsFor(element, props), hooks }, [[], ...series.map(() => [])], element)
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height: made.height }))
    sizes.observe(element)
    setPlot(made)
    return () => {
      sizes.disconnect()
      made.destroy()
    }
  }, [dark])

  const slots = points.flatMap((point, index): { at: number; point?: Point }[] => {
    const { at, stepMs } = points[index - 1] ?? point
    return [...(point.at - at > 3 * stepMs ? [{ at: at + stepMs }] : []), { at: point.at, point }]
  })
  useEffect(() => {
    const values = series.map(({ pick }) => slots.map(({ point }) => (point && pick(point)) ?? null))
    plot?.batch(() => {
      plot.setData([slots.map(({ at }) => at), ...values])
      plot.setScale('x', { min: from, max: to })
    })
  }, [plot, points, from, to])

  const shown = slots[pointed ?? slots.length - 1]
  return (
    <figure class="chart">
      <figcaption>
        {series.map(({ label, colour, pick }) => (
          <span key={label} class={`legend ${colour}`}>
            {label} <strong>{format(shown?.point && pick(shown.point))}</strong>
          </span>
        ))}
        <span class="muted">
          {shown ? `at ${dateAndTime(shown.at)}` : 'Nothing was recorded in this time.'}
        </span>
      </figcaption>
      <div ref={box} role="img" aria-label={label} />
    </figure>
  )
}
