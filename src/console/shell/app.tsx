import type { ComponentChildren, VNode } from 'preact'
import { useEffect, useErrorBoundary, useRef } from 'preact/hooks'
import type { Deployment } from '../../server/deployments/schemas.ts'
import { read } from '../data/api.ts'
import { Deployments } from '../data/deployments.ts'
import { useLive } from '../data/live.ts'
import { useLocation, useParam } from '../data/location.ts'
import { session } from '../data/session.ts'
import { remembered, useStore } from '../data/store.ts'
import { Welcome } from '../pages/setup/welcome.tsx'
import { closeDialog, Dialogs } from '../ui/dialog.tsx'
import { Empty, Loaded, Notice, Page, type Parent } from '../ui/layout.tsx'
import { Name } from '../ui/text.tsx'
import { Toasts } from '../ui/toasts.tsx'
import { ROUTES, type Route } from './routes.tsx'
import { Sidebar } from './sidebar.tsx'
import { SignIn } from './sign-in.tsx'
import { Topbar } from './topbar.tsx'

const lastDeployment = remembered('localStorage', 'deployment')

export function App(): ComponentChildren {
  const state = useStore(session)
  if (state.user) return <Shell />
  return state.checking ? null : <SignIn reason={state.reason} />
}

/** The one that the address names, or else the one last seen. The address is made to name it. */
function useDeployment(all: Deployment[] | undefined, needed: boolean): Deployment | undefined {
  const [asked, ask] = useParam('deployment')
  const named = (name?: string): Deployment | undefined => all?.find((one) => one.name === name)
  const chosen = asked && needed ? named(asked) : (named(lastDeployment.get()) ?? all?.[0])
  useEffect(() => {
    if (!needed || !chosen) return
    lastDeployment.set(chosen.name)
    if (!asked) ask(chosen.name)
  })
  return chosen
}

function Shell(): VNode {
  const { pathname, searchParams } = useLocation()
  const [, name, part] = pathname.split('/')
  const route = ROUTES.find((one) => one.name === name)
  const deployments = useLive(read.deployments(), 3000)
  const deployment = useDeployment(deployments.data, Boolean(route?.scoped))

  // A new page takes the focus, as a new document would. A new tab leaves it on the tabs.
  const place = [name, route?.item && part, searchParams.get('key')].join('/')
  const main = useRef<HTMLElement>(null)
  const lastPlace = useRef(place)
  useEffect(() => {
    if (lastPlace.current !== place) main.current?.focus({ preventScroll: true })
    lastPlace.current = place
    return closeDialog
  }, [place])
  const skip = (event: Event): void => {
    event.preventDefault()
    main.current?.focus()
  }

  return (
    <Deployments value={deployments.data ?? []}>
      <div class="shell">
        <button type="button" class="skip" onClick={skip}>
          Skip to content
        </button>
        <Sidebar current={route} />
        <Topbar deployment={deployment} scoped={Boolean(route?.scoped)} />
        <main ref={main} class="stack" tabIndex={-1}>
          <Guard key={`${place}/${route?.scoped && deployment?.name}`}>
            {deployments.data ? (
              <Routed route={route} part={part} deployment={deployment} any={deployments.data.length > 0} />
            ) : (
              <Loaded live={deployments}>{() => null}</Loaded>
            )}
          </Guard>
        </main>
      </div>
      <Dialogs />
      <Toasts />
    </Deployments>
  )
}

interface RoutedProps {
  route?: Route
  part?: string
  deployment?: Deployment
  any: boolean
}

function Routed({ route, part, deployment, any }: RoutedProps): VNode {
  const [asked] = useParam('deployment')
  if (route?.item && part) return <route.item id={part} />
  if (route?.page) return <route.page tab={part || undefined} />
  if (route?.scoped && deployment) return <route.scoped deployment={deployment} />
  if (route && !any) return <Welcome />
  return (
    <Page title="Not found">
      <Empty title={route ? 'No such deployment' : 'No such page'}>
        {route && <Name text={asked ?? ''} />}
        <a href="/">Go to the overview</a>
      </Empty>
    </Page>
  )
}

/** A fault in one page leaves the navigation working. */
function Guard({ children }: Parent): ComponentChildren {
  const [error] = useErrorBoundary((cause) => console.error(cause))
  if (!error) return children
  return (
    <Notice tone="critical">
      This page could not be drawn: {String(error)}. If the server was just upgraded, reload it.
    </Notice>
  )
}
