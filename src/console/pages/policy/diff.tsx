import type { VNode } from 'preact'
import { Muted, visible } from '../../ui/text.tsx'

const TONES: Record<string, string> = { '+': 'good', '-': 'critical', '@': 'muted' }

/** A unified diff, without the lines that name its files. */
export function Diff({ diff }: { diff: string }): VNode {
  if (diff === '') return <Muted>Nothing differs.</Muted>
  const lines = diff.trimEnd().split(/\r?\n/)
  const first = Math.max(
    0,
    lines.findIndex((line) => line.startsWith('@@')),
  )
  return (
    <pre class="diff">
      {lines.slice(first).map((line, index) => (
        <span key={index} class={TONES[line.charAt(0)]}>
          {visible(line)}
          {'\n'}
        </span>
      ))}
    </pre>
  )
}
