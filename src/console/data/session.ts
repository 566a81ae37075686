import type { Session } from '../../server/access/schemas.ts'
import { type Failure, refusals, request } from './http.ts'
import { refresh } from './live.ts'
import { Store, useStore } from './store.ts'

export type SessionState = { user: Session } | { user?: undefined; checking?: boolean; reason?: string }

export const session = new Store<SessionState>({ checking: true })

export async function signIn(token: string): Promise<void> {
  session.set({ user: await request<Session>('POST', '/api/session', { token }) })
  refresh()
}

export async function signOut(): Promise<void> {
  await request('DELETE', '/api/session')
  session.set({})
}

/** A link may carry a token in its fragment, which no server sees. It leaves the address bar before it is used. */
async function signInByLink(): Promise<boolean> {
  const token = new URLSearchParams(location.hash.slice(1)).get('token')
  if (token === null) return false
  history.replaceState(null, '', location.pathname + location.search)
  await signIn(token).catch(({ message }: Failure) => session.set({ reason: message }))
  return true
}

export async function startSession(): Promise<void> {
  refusals.subscribe(() => {
    if (session.value.user) session.set({ reason: 'Your session has ended. Sign in again to carry on.' })
  })
  addEventListener('hashchange', signInByLink)
  if (await signInByLink()) return
  session.set(
    await request<Session>('GET', '/api/session').then(
      (user) => ({ user }),
      ({ code, message }: Failure) => ({ reason: code === 'UNAUTHENTICATED' ? undefined : message }),
    ),
  )
}

export function useHolds(role: 'operator' | 'admin'): boolean {
  const held = useStore(session).user?.role
  return held === role || held === 'admin'
}
