import type { RefObject, TargetedKeyboardEvent, VNode } from 'preact'

const MIN_LINES = 20

interface SourceProps {
  area: RefObject<HTMLTextAreaElement | null>
  text: string
  /** Lines to mark, counted from 1. */
  errors: number[]
  /** Without it, the text can only be read. */
  onInput?(text: string): void
}

export function selectLine(area: HTMLTextAreaElement, line: number): void {
  const lines = area.value.split('\n')
  const start = lines.slice(0, line - 1).reduce((length, text) => length + text.length + 1, 0)
  area.focus({ preventScroll: true })
  area.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0))
  const lineHeight = Number.parseFloat(getComputedStyle(area).lineHeight)
  area.parentElement?.scrollTo({ top: (line - 5) * lineHeight })
}

/** Tab is left alone, so that the keyboard can always leave. */
function keepIndent(event: TargetedKeyboardEvent<HTMLTextAreaElement>): void {
  const { value, selectionStart, readOnly } = event.currentTarget
  if (event.key !== 'Enter' || event.isComposing || readOnly) return
  const line = value.slice(0, selectionStart).split('\n').at(-1) ?? ''
  const indent = ' '.repeat(/^ *(- )?/.exec(line)?.[0].length ?? 0)
  // The one way to insert text that the browser's undo knows of.
  if (document.execCommand('insertText', false, `\n${indent}`)) event.preventDefault()
}

/** A plain text area, with line numbers beside it. */
export function Source({ area, text, errors, onInput }: SourceProps): VNode {
  const lines = text.split('\n').length
  return (
    <div class="source">
      <pre aria-hidden="true">{Array.from({ length: lines }, (_, index) => index + 1).join('\n')}</pre>
      {errors.map((line) => (
        <mark key={line} style={{ top: `calc(10px + ${line - 1}lh)` }} />
      ))}
      <textarea
        ref={area}
        aria-label="Policy"
        aria-invalid={errors.length > 0}
        rows={Math.max(MIN_LINES, lines + 1)}
        wrap="off"
        spellcheck={false}
        autocapitalize="off"
        readOnly={!onInput}
        placeholder={'# For example:\nrules:\n  - match: "product:detail:*"\n    maxStale: 5s'}
        value={text}
        onKeyDown={keepIndent}
        onInput={({ currentTarget }) => onInput?.(currentTarget.value)}
      />
    </div>
  )
}
