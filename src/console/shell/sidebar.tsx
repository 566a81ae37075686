import { Fragment, type VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { read } from '../data/api.ts'
import { sentence } from '../data/format.ts'
import { useLive } from '../data/live.ts'
import { session, signOut, useHolds } from '../data/session.ts'
import { useStore } from '../data/store.ts'
import logo from '../logo.svg'
import { worstTone } from '../pages/alerts/severity.tsx'
import { Button } from '../ui/form.tsx'
import type { Parent } from '../ui/layout.tsx'
import { Badge, Muted, visible } from '../ui/text.tsx'
import { ROUTES, type Route } from './routes.tsx'
import { THEMES, type Theme, theme } from './theme.ts'

const MAX_COUNTED = 100

export function Brand({ children }: Parent): VNode {
  return (
    <div class="brand">
      <img src={logo} alt="" width={24} height={24} /> Heatsink {children}
    </div>
  )
}

function Firing(): VNode | null {
  const { data = [], error } = useLive(read.alerts({ state: 'firing', limit: MAX_COUNTED }))
  if (data.length === 0) return null
  return (
    <Badge tone={error ? 'neutral' : worstTone(data)}>
      {data.length < MAX_COUNTED ? data.length : '99+'}
      <span class="unseen"> firing</span>
    </Badge>
  )
}

export function Sidebar({ current }: { current?: Route }): VNode {
  const { user } = useStore(session)
  const isAdmin = useHolds('admin')
  const [open, setOpen] = useState(false)
  useEffect(() => setOpen(false), [current])
  const routes = ROUTES.filter(({ adminOnly }) => isAdmin || !adminOnly)
  return (
    <aside class={open ? 'sidebar open' : 'sidebar'}>
      <div>
        <Brand>
          <button type="button" class="menu small" aria-expanded={open} onClick={() => setOpen(!open)}>
            Menu
          </button>
        </Brand>
        <nav class="pages" aria-label="Pages">
          {routes.map((route, index) => (
            <Fragment key={route.name}>
              {route.group !== routes[index - 1]?.group && <p>{route.group}</p>}
              <a href={`/${route.name}`} aria-current={route === current ? 'page' : undefined}>
                {route.title} {route.name === 'alerts' && <Firing />}
              </a>
            </Fragment>
          ))}
        </nav>
        <div class="account">
          <p>
            <strong>{visible(user?.name ?? '')}</strong> <Muted>· {user?.role} role</Muted>
          </p>
          <select
            class="small"
            aria-label="Theme"
            value={useStore(theme)}
            onChange={({ currentTarget }) => theme.set(currentTarget.value as Theme)}
          >
            {THEMES.map((name) => (
              <option key={name} value={name}>
                {sentence(name)} theme
              </option>
            ))}
          </select>
          <Button class="small" onClick={signOut}>
            Sign out
          </Button>
        </div>
      </div>
    </aside>
  )
}
