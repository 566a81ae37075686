import { useLayoutEffect, useState } from 'preact/hooks'

/** A value outside the tree. Whatever read it with `useStore` is drawn again when it changes. */
export class Store<T> {
  value: T
  private readonly listeners = new Set<() => void>()

  constructor(value: T) {
    this.value = value
  }

  set(value: T): void {
    if (Object.is(value, this.value)) return
    this.value = value
    for (const listener of [...this.listeners]) listener()
  }

  subscribe(listener: () => void): () => void {
    this.listeners.add(listener)
    return () => void this.listeners.delete(listener)
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, redraw] = useState({})
  const drawn = store.value
  useLayoutEffect(() => {
    if (store.value !== drawn) redraw({})
    return store.subscribe(() => redraw({}))
  }, [store])
  return drawn
}

/** The browser's storage, which can be switched off or full. Then nothing is remembered. */
export function remembered(
  storage: 'localStorage' | 'sessionStorage',
  name: string,
): { get(): string | undefined; set(value: string | undefined): void } {
  const key = `heatsink.v1.${name}`
  return {
    get() {
      try {
        return window[storage].getItem(key) ?? undefined
      } catch {
        return undefined
      }
    },
    set(value) {
      try {
        if (value === undefined) window[storage].removeItem(key)
        else window[storage].setItem(key, value)
      } catch {}
    },
  }
}
