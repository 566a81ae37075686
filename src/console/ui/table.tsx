import type { ComponentChildren, VNode } from 'preact'
import { useRef, useState } from 'preact/hooks'
import { count, type Figure, type Format } from '../data/format.ts'

interface CellColumn<Row> {
  title: string
  cell(row: Row): ComponentChildren
  /** `fill` takes the room that is left and cuts its text, `wrap` wraps it, and `actions` has no visible title. */
  kind?: 'number' | 'fill' | 'wrap' | 'actions'
  sortBy?(row: Row): Figure
  /** Left out on a narrow screen. */
  minor?: boolean
}

/** A number, by which the table can be sorted. */
interface FigureColumn<Row> {
  title: string
  figure(row: Row): Figure
  format: Format
  minor?: boolean
}

export type Column<Row> = CellColumn<Row> | FigureColumn<Row>

function withCell<Row>(column: Column<Row>): CellColumn<Row> {
  if ('cell' in column) return column
  const { title, figure, format, minor } = column
  return { title, minor, kind: 'number', cell: (row) => format(figure(row)), sortBy: figure }
}

interface TableProps<Row> {
  label: string
  rows: readonly Row[]
  columns: (Column<NoInfer<Row>> | false)[]
  id(row: Row): string
  /** Shown in place of a table without rows. */
  empty?: ComponentChildren
  /** For rows that a live figure orders. They hold their places while the pointer or the focus is on them. */
  steady?: boolean
  pageSize?: number
}

export function Table<Row>(props: TableProps<Row>): ComponentChildren {
  const { label, id, empty, steady, pageSize = 50 } = props
  const [sort, setSort] = useState<{ title: string; sign: number }>()
  const [shown, setShown] = useState(pageSize)
  const body = useRef<HTMLTableSectionElement>(null)
  const places = useRef(new Map<string, number>())
  const columns = props.columns.filter((column) => column !== false).map(withCell)

  const rows = [...props.rows]
  const sortBy = columns.find(({ title }) => title === sort?.title)?.sortBy
  if (sort && sortBy) rows.sort((a, b) => sort.sign * ((sortBy(a) ?? -1) - (sortBy(b) ?? -1)))
  if (steady && body.current?.matches(':hover, :focus-within')) {
    const placeOf = (row: Row): number => places.current.get(id(row)) ?? places.current.size
    rows.sort((a, b) => placeOf(a) - placeOf(b))
  }
  places.current = new Map(rows.map((row, place) => [id(row), place]))
  if (rows.length === 0) return empty

  const classOf = ({ kind, minor }: CellColumn<Row>): string =>
    [kind, minor && 'minor'].filter(Boolean).join(' ')
  const head = (column: CellColumn<Row>): VNode => {
    const { title, kind } = column
    const sign = sort?.title === title ? sort.sign : 0
    const order = sign ? (sign > 0 ? 'ascending' : 'descending') : undefined
    return (
      <th key={title} scope="col" class={classOf(column)} aria-sort={order}>
        {column.sortBy ? (
          <button type="button" onClick={() => setSort({ title, sign: sign < 0 ? 1 : -1 })}>
            {title}
          </button>
        ) : (
          <span class={kind === 'actions' ? 'unseen' : undefined}>{title}</span>
        )}
      </th>
    )
  }
  return (
    <div class="table">
      <table aria-label={label}>
        <thead>
          <tr>{columns.map(head)}</tr>
        </thead>
        <tbody ref={body}>
          {rows.slice(0, shown).map((row) => (
            <tr key={id(row)}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {rows.length > shown && (
        <footer>
          <button type="button" class="small" onClick={() => setShown(shown + 100)}>
            Show more
          </button>
          <span class="muted">
            {count(shown)} of {count(rows.length)}
          </span>
        </footer>
      )}
    </div>
  )
}
