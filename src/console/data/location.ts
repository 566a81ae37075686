import { type Query, withQuery } from './http.ts'
import { Store, useStore } from './store.ts'

const here = (): URL => new URL(location.href)
const current = new Store(here())

export function navigate(to: string, how: 'push' | 'replace' = 'push'): void {
  const { pathname } = location
  history[how === 'push' ? 'pushState' : 'replaceState'](null, '', to)
  current.set(here())
  if (location.pathname !== pathname) scrollTo(0, 0)
}

export const useLocation = (): URL => useStore(current)

/** This page, with some of its query changed. */
export function hereWith(changed: Query): string {
  const { pathname, searchParams } = current.value
  return withQuery(pathname, { ...Object.fromEntries(searchParams), ...changed })
}

/** State that lives in the address, so that a link shows the same thing. */
export function useParam(name: string): [value: string | undefined, set: (value?: string) => void] {
  const value = useLocation().searchParams.get(name) ?? undefined
  return [value, (next) => navigate(hereWith({ [name]: next || undefined, before: null }), 'replace')]
}

addEventListener('popstate', () => current.set(here()))

// Pages use plain links, which also open in a new tab. A plain click on one stays in this document.
document.addEventListener('click', (event) => {
  const link = (event.target as Element).closest('a')
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey
  if (!link || modified || event.defaultPrevented || link.origin !== location.origin) return
  if (link.target || link.hasAttribute('download')) return
  event.preventDefault()
  navigate(link.href)
})
