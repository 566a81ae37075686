import type { VNode } from 'preact'
import { Store, useStore } from '../data/store.ts'

interface Toast {
  message: string
  tone?: 'good' | 'warning' | 'critical'
  /** It replaces an earlier toast about the same thing. */
  about?: string
  undo?: () => Promise<unknown>
}

const MAX_TOASTS = 3
const SHOWN_MS = 8000

const toasts = new Store<Toast[]>([])
const dismiss = (gone: Toast): void => toasts.set(toasts.value.filter((other) => other !== gone))

/** A warning or a failure stays until it is dismissed. */
export function toast(message: string, options: Omit<Toast, 'message'> = {}): void {
  const added = { message, ...options }
  const others = toasts.value.filter(({ about }) => about === undefined || about !== options.about)
  toasts.set([...others, added].slice(-MAX_TOASTS))
  if ((options.tone ?? 'good') === 'good') setTimeout(() => dismiss(added), SHOWN_MS)
}

export const toastFailure = ({ message }: Error): void => toast(message, { tone: 'critical' })

export function Toasts(): VNode {
  const undo = (shown: Toast): void => {
    dismiss(shown)
    shown.undo?.().then(() => toast('Undone.'), toastFailure)
  }
  return (
    <div class="toasts" role="status">
      {useStore(toasts).map((shown) => (
        <div key={shown} class={`toast ${shown.tone ?? 'good'}`}>
          <p>{shown.message}</p>
          {shown.undo && (
            <button type="button" class="small" onClick={() => undo(shown)}>
              Undo
            </button>
          )}
          <button type="button" class="small quiet" aria-label="Dismiss" onClick={() => dismiss(shown)}>
            ✕
          </button>
        </div>
      ))}
    </div>
  )
}
