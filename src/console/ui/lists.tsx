import type { ComponentChildren, VNode } from 'preact'
import { useDeployments } from '../data/deployments.ts'
import { sentence } from '../data/format.ts'
import { hereWith, useParam } from '../data/location.ts'
import { useHolds } from '../data/session.ts'
import { Select } from './form.tsx'
import { Tabs } from './layout.tsx'
import type { Column } from './table.tsx'
import { Muted, Name, visible } from './text.tsx'

export const PAGE_SIZE = 50

/** The part of a query that asks for the page that the address names. */
export function usePage(): { limit: number; before?: string } {
  return { limit: PAGE_SIZE, before: useParam('before')[0] }
}

/** Links through a list that the server gives newest first. `ids` are those of this page. */
export function Pager({ ids }: { ids: (string | number)[] }): VNode | null {
  const [before] = useParam('before')
  if (!before && ids.length < PAGE_SIZE) return null
  return (
    <nav class="row end padded" aria-label="Pages of the list">
      {before && (
        <a class="button small" href={hereWith({ before: null })}>
          Newest
        </a>
      )}
      {ids.length >= PAGE_SIZE && (
        <a class="button small" href={hereWith({ before: ids.at(-1) })}>
          Older
        </a>
      )}
    </nav>
  )
}

/** Its text is kept in the address as `q`. */
export function Search({ label }: { label: string }): VNode {
  const [text = '', setText] = useParam('q')
  return (
    <input
      type="search"
      aria-label={label}
      placeholder={label}
      maxLength={200}
      value={text}
      onInput={({ currentTarget }) => setText(currentTarget.value)}
    />
  )
}

/** Whether any of some texts holds what was typed into `Search`. */
export function useSearch(): (...texts: string[]) => boolean {
  const wanted = useParam('q')[0]?.toLowerCase() ?? ''
  return (...texts) => texts.some((text) => text.toLowerCase().includes(wanted))
}

/** Tabs that set one parameter of the address. The first is the default. */
export function Choices({
  label,
  param,
  choices,
}: {
  label: string
  param: string
  choices: Record<string, string>
}): VNode {
  const [chosen = ''] = useParam(param)
  const tabs = Object.entries(choices).map(([value, title], index): [string, string] => [
    title,
    hereWith({ [param]: index ? value : null, before: null }),
  ])
  return <Tabs label={label} tabs={tabs} current={choices[chosen] ?? tabs[0]?.[0] ?? ''} />
}

/** A column that is there only when there are several deployments. */
export function useDeploymentColumn<Row extends { deployment: string | null }>(): Column<Row> | false {
  return (
    useDeployments().length > 1 && {
      title: 'Deployment',
      cell: ({ deployment }) => (deployment ? <Name text={deployment} /> : <Muted>All</Muted>),
    }
  )
}

/** A column of buttons, which viewers do not get. */
export function useButtons<Row>(cell: (row: Row) => ComponentChildren): Column<Row> | false {
  return useHolds('operator') && { title: 'Actions', kind: 'actions', cell }
}

export function DeploymentSelect({ initial, orAll }: { initial?: string; orAll?: boolean }): VNode {
  const named = useDeployments().map(({ name }) => name)
  // One that was removed stays chosen until somebody chooses another.
  const names = new Set(initial ? [...named, initial] : named)
  const choices = [...names].map((name): [string, string] => [name, visible(name)])
  return (
    <Select
      label="Deployment"
      name="deployment"
      initial={initial}
      choices={orAll ? [['', 'All'], ...choices] : choices}
    />
  )
}

/** Tabs that each have a path of their own. The first has the page's. */
export function Tabbed({
  path,
  tab,
  tabs,
}: {
  path: string
  tab?: string
  tabs: Record<string, VNode>
}): VNode {
  const names = Object.keys(tabs)
  const current = names.find((name) => name === tab) ?? (names[0] as string)
  const links = names.map((name, index): [string, string] => [
    sentence(name),
    index ? `${path}/${name}` : path,
  ])
  return (
    <>
      <Tabs label="Sections" tabs={links} current={sentence(current)} />
      {tabs[current]}
    </>
  )
}
