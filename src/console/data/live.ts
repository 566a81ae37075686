import { useEffect, useState } from 'preact/hooks'
import { type Failure, request } from './http.ts'
import { Store } from './store.ts'

/** A GET whose answer is a `T`. */
export type Source<T> = string & { readonly answer?: T }

export interface Live<T> {
  /** The last answer. It stays when a later request fails. */
  data?: T
  error?: Failure
  /** When `data` came, by this browser's clock. */
  at?: number
}

const RETRY_MS = 2000

/** Counts changes made here. Each one makes everything on the screen load again. */
const changes = new Store(0)
export const refresh = (): void => changes.set(changes.value + 1)
document.addEventListener('visibilitychange', () => document.hidden || refresh())

/** Sends a change. Even a failed one may have happened, so the screen is refreshed either way. */
export function change<T = void>(method: 'POST' | 'PUT' | 'DELETE', url: string, body?: unknown): Promise<T> {
  return request<T>(method, url, body).finally(refresh)
}

/**
 * Loads `source` now, after each change, and every `everyMs` while the tab is visible. While a new source loads,
 * the last answer stays if both have the same `subject`.
 */
export function useLive<T>(
  source: Source<T> | undefined,
  everyMs = 5000,
  subject: unknown = source,
): Live<T> {
  const [state, setState] = useState<Live<T> & { subject?: unknown }>({})
  useEffect(() => {
    if (source === undefined) return
    let latest = 0
    let timer: number | undefined
    const load = async (): Promise<void> => {
      const turn = ++latest
      clearTimeout(timer)
      const outcome = await request<T>('GET', source).then(
        (data): Live<T> => ({ data, at: Date.now(), error: undefined }),
        (error: Failure): Live<T> => ({ error }),
      )
      // An answer from before a change must not replace one from after it.
      if (turn !== latest) return
      setState((before) => ({ ...(before.subject === subject && before), ...outcome, subject }))
      const waitMs = outcome.error ? RETRY_MS : everyMs
      if (Number.isFinite(waitMs)) timer = window.setTimeout(() => document.hidden || load(), waitMs)
    }
    void load()
    const unsubscribe = changes.subscribe(load)
    return () => {
      latest++
      clearTimeout(timer)
      unsubscribe()
    }
  }, [source, everyMs, subject])
  return state.subject === subject ? state : {}
}

/** For what changes only when somebody changes it. */
export const ONCE = Number.POSITIVE_INFINITY
