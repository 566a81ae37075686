import type { ComponentChildren, VNode } from 'preact'
import { useState } from 'preact/hooks'
import { UNSEEN } from '../../base/print.ts'
import { dateAndTime, type Figure, fullTime, span, UNKNOWN } from '../data/format.ts'
import { withQuery } from '../data/http.ts'
import { useNow } from '../data/time.ts'
import { toast } from './toasts.tsx'

const encoder = new TextEncoder()
const escaped = (char: string): string =>
  Array.from(encoder.encode(char), (byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('')

/** Users' text, with the characters that would hide or reorder it written as `\xNN`. */
export const visible = (text: string): string => text.replace(UNSEEN, escaped)

/** A key, a glob or an address. It is cut to one line unless it is `whole`. */
export function Name({ text, whole }: { text: string; whole?: boolean }): VNode {
  const shown = visible(text) || '""'
  return (
    <bdi class={whole ? 'name' : 'name cut'} dir="ltr" title={whole ? undefined : shown}>
      {shown}
    </bdi>
  )
}

export const keyUrl = (deployment: string | null | undefined, key: string): string =>
  withQuery('/keys', { deployment, key })

export function KeyLink({ deployment, name }: { deployment?: string | null; name: string }): VNode {
  // No rule can match the empty name, so it has no page.
  if (name === '') return <Name text={name} />
  return (
    <a class="key-link" href={keyUrl(deployment, name)}>
      <Name text={name} />
    </a>
  )
}

export type Tone = 'neutral' | 'good' | 'info' | 'warning' | 'critical'

export function Badge({ tone = 'neutral', children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>
}

export function Muted({ children }: { children: ComponentChildren }): VNode {
  return <span class="muted">{children}</span>
}

function Time({ at, children }: { at: Figure; children: string }): VNode {
  if (at === null || at === undefined) return <Muted>{UNKNOWN}</Muted>
  return (
    <time dateTime={new Date(at).toJSON()} title={fullTime(at)}>
      {children}
    </time>
  )
}

export function When({ at }: { at: Figure }): VNode {
  return <Time at={at}>{dateAndTime(at)}</Time>
}

/** `3 min ago`, or `in 2 h`. */
export function Relative({ at }: { at: Figure }): VNode {
  const ms = useNow() - (at ?? 0)
  return (
    <Time at={at}>{Math.abs(ms) < 2000 ? 'just now' : ms > 0 ? `${span(ms)} ago` : `in ${span(ms)}`}</Time>
  )
}

/** Text to read or paste, such as a command. */
export function Code({ text }: { text: string }): VNode {
  const [copied, setCopied] = useState(false)
  const copy = (): Promise<void> =>
    navigator.clipboard.writeText(text).then(
      () => setCopied(true),
      () => toast('The browser refused to copy. Select the text and copy it.', { tone: 'critical' }),
    )
  return (
    <div class="code">
      <pre>{text.trimEnd().split(/\r?\n/).map(visible).join('\n')}</pre>
      {/* Browsers give no clipboard to a page on plain HTTP, unless it is on loopback. */}
      {navigator.clipboard && (
        <button type="button" class="small" onClick={copy} onBlur={() => setCopied(false)}>
          {copied ? 'Copied' : 'Copy'}
        </button>
      )}
    </div>
  )
}
