import type { VNode } from 'preact'
import { useLayoutEffect, useRef, useState } from 'preact/hooks'
import { type Box, treemap } from '../../../base/treemap.ts'
import type { ReportedKey, ScanReport } from '../../../inspect/scan/types.ts'
import { size } from '../../data/format.ts'
import { hereWith } from '../../data/location.ts'
import { keyUrl, Name, visible } from '../../ui/text.tsx'

const HEIGHT = 400
const HEAD = 26
const MAX_TEMPLATES = 60
/** In square pixels. A smaller tile could not be clicked, so it stays part of its template's. */
const MIN_AREA = 400

interface TileProps {
  box: Box
  name: string
  bytes: number
  href?: string
  look: string
}

function Tile({ box: { x, y, width, height }, name, bytes, href, look }: TileProps): VNode {
  const label = `${visible(name)}, ${size(bytes)}`
  const style = { left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px` }
  return (
    <a class={`tile ${look}`} href={href} style={style} title={label} aria-label={href && label}>
      {width > 56 && height > 20 && (
        <>
          <Name text={name} /> <span>{size(bytes)}</span>
        </>
      )}
    </a>
  )
}

function keyTiles(deployment: string, keys: ReportedKey[], bytes: number, outer: Box): VNode[] {
  const inside = {
    x: outer.x + 4,
    y: outer.y + HEAD,
    width: outer.width - 8,
    height: outer.height - HEAD - 4,
  }
  if (inside.width < 20 || inside.height < 20) return []
  const shown = keys.filter((key) => (key.bytes / bytes) * inside.width * inside.height >= MIN_AREA)
  const rest = shown.reduce((left, key) => left - key.bytes, bytes)
  const boxes = treemap([...shown.map((key) => key.bytes), ...(rest > 0 ? [rest] : [])], inside)
  return shown.map(({ db, key, bytes, grade }, index) => (
    <Tile
      key={`${db} ${key}`}
      box={boxes[index] as Box}
      name={key}
      bytes={bytes}
      href={keyUrl(deployment, key)}
      look={grade}
    />
  ))
}

/** Memory by template, with the biggest keys inside theirs. The tables below it hold the same figures. */
export function Treemap({ deployment, report }: { deployment: string; report: ScanReport }): VNode {
  const frame = useRef<HTMLDivElement>(null)
  const [width, setWidth] = useState(0)
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(() => setWidth(frame.current?.clientWidth ?? 0))
    sizes.observe(frame.current as HTMLElement)
    return () => sizes.disconnect()
  }, [])

  const named = report.templates
    .slice(0, MAX_TEMPLATES)
    .filter(({ bytes }) => (bytes / report.bytes) * width * HEIGHT >= MIN_AREA)
  const rest = named.reduce((left, { bytes }) => left - bytes, report.bytes)
  const parts: { template?: string; bytes: number }[] = [...named, ...(rest > 0 ? [{ bytes: rest }] : [])]
  parts.sort((a, b) => b.bytes - a.bytes)
  const boxes =
    width > 0
      ? treemap(
          parts.map(({ bytes }) => bytes),
          { x: 0, y: 0, width, height: HEIGHT },
        )
      : []
  const tiles = boxes.flatMap((box, index) => {
    const { template, bytes } = parts[index] as (typeof parts)[number]
    const keys = report.biggest.filter((key) => key.template === template)
    const href = template && hereWith({ q: template })
    return [
      <Tile
        key={index}
        box={box}
        name={template ?? 'other templates'}
        bytes={bytes}
        href={href}
        look="template"
      />,
      ...keyTiles(deployment, keys, bytes, box),
    ]
  })
  return (
    <div class="padded stack tight">
      <div ref={frame} class="treemap" style={{ height: `${HEIGHT}px` }}>
        {tiles}
      </div>
      <p class="row muted">
        <span class="swatch template" /> Template <span class="swatch fine" /> Key <span class="swatch big" />{' '}
        Big key <span class="swatch huge" /> Huge key
      </p>
    </div>
  )
}
