import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useId } from 'preact/hooks'
import { timeOfDay } from '../data/format.ts'
import type { Live } from '../data/live.ts'
import { useHolds } from '../data/session.ts'
import { type Tone, visible } from './text.tsx'

export interface Parent {
  children?: ComponentChildren
}

interface PageProps extends Parent {
  title: string
  /** Shown in place of the title. */
  heading?: ComponentChildren
  about?: ComponentChildren
  actions?: ComponentChildren
  back?: [label: string, href: string]
}

export function Page({ title, heading, about, actions, back, children }: PageProps): VNode {
  useEffect(() => {
    document.title = `${visible(title).slice(0, 100)} · Heatsink`
  }, [title])
  return (
    <>
      <header class="page-head">
        <div>
          {back && (
            <a class="back" href={back[1]}>
              ← {back[0]}
            </a>
          )}
          <h1>{heading ?? visible(title)}</h1>
          {about && <p class="about">{about}</p>}
        </div>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </>
  )
}

interface CardProps extends Parent {
  title: string
  note?: ComponentChildren
  actions?: ComponentChildren
}

export function Card({ title, note, actions, children }: CardProps): VNode {
  const id = useId()
  return (
    <section class="card" aria-labelledby={id}>
      <header>
        <h2 id={id}>{title}</h2>
        {note && <span class="muted">{note}</span>}
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </section>
  )
}

export function Notice({ tone, children }: Parent & { tone: Tone }): VNode {
  return (
    <div class={`notice ${tone}`} role={tone === 'critical' ? 'alert' : undefined}>
      {children}
    </div>
  )
}

/** Says why there is nothing here, and what would put something here. */
export function Empty({ title, children }: Parent & { title: string }): VNode {
  return (
    <div class="empty">
      <strong>{title}</strong>
      {children}
    </div>
  )
}

/** Shows the data once it is there. When it cannot be renewed, it stays, marked as old. */
export function Loaded<T>({
  live,
  children,
}: {
  live: Live<T>
  children: (data: T) => ComponentChildren
}): VNode {
  const { data, error, at } = live
  if (data === undefined) {
    if (!error) return <p class="loading">Loading…</p>
    if (error.code === 'NOT_FOUND') return <Empty title="Not found">{error.message}</Empty>
    return <Notice tone="critical">Cannot load this. {error.message}</Notice>
  }
  return (
    <>
      {error && (
        <Notice tone="warning">
          <strong>Not updated since {timeOfDay(at)}.</strong> {error.message}
        </Notice>
      )}
      <div class={error ? 'loaded stale' : 'loaded'}>{children(data)}</div>
    </>
  )
}

/** Label and value pairs. One without a value is left out. */
export function Facts({ of }: { of: Record<string, ComponentChildren> }): VNode {
  const given = Object.entries(of).filter(([, value]) => value || value === 0)
  return (
    <dl class="facts">
      {given.map(([label, value]) => (
        <div key={label}>
          <dt>{label}</dt>
          <dd>{value}</dd>
        </div>
      ))}
    </dl>
  )
}

export function Tabs({
  label,
  tabs,
  current,
}: {
  label: string
  tabs: [string, string][]
  current: string
}): VNode {
  return (
    <nav class="tabs" aria-label={label}>
      {tabs.map(([title, href]) => (
        <a key={title} href={href} aria-current={title === current ? 'page' : undefined}>
          {title}
        </a>
      ))}
    </nav>
  )
}

/** Viewers are shown nothing that they could not use. */
export function ForOperators({ children }: Parent): ComponentChildren {
  return useHolds('operator') ? children : null
}
