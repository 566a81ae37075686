import type { VNode } from 'preact'
import { useEffect, useRef, useState } from 'preact/hooks'
import type { PolicyCheck, PolicyDocument, Problem } from '../../../server/policy/schemas.ts'
import { read, tryOut, write } from '../../data/api.ts'
import { ONCE, refresh, useLive } from '../../data/live.ts'
import { useParam } from '../../data/location.ts'
import { useHolds } from '../../data/session.ts'
import { useStore } from '../../data/store.ts'
import { confirm, FormDialog, showDialog } from '../../ui/dialog.tsx'
import { Button, Input, type Values } from '../../ui/form.tsx'
import { Card, Loaded, Notice } from '../../ui/layout.tsx'
import { Badge, Muted, Relative, visible } from '../../ui/text.tsx'
import { toast } from '../../ui/toasts.tsx'
import { Diff } from './diff.tsx'
import { type Draft, draft } from './draft.ts'
import { RolloutCard } from './rollout.tsx'
import { Source, selectLine } from './source.tsx'

const PAUSE_MS = 250

interface Checked {
  text: string
  check?: PolicyCheck
  error?: Error
}

/** The server's verdict on the text, a moment after the last key. */
function useCheck(text: string | undefined): Checked | undefined {
  const [checked, setChecked] = useState<Checked>()
  useEffect(() => {
    if (text === undefined) return
    let wanted = true
    const timer = setTimeout(async () => {
      const outcome = await tryOut.policy(text).then(
        (check) => ({ check }),
        (error: Error) => ({ error }),
      )
      if (wanted) setChecked({ text, ...outcome })
    }, PAUSE_MS)
    return () => {
      wanted = false
      clearTimeout(timer)
    }
  }, [text])
  return checked
}

async function review(edit: Draft): Promise<void> {
  const { valid, errors, warnings, diff, version } = await tryOut.policy(edit.text)
  if (!valid) throw new Error(`The policy is not valid: ${errors[0]?.message}`)
  if (version !== edit.baseVersion) return refresh()
  const apply = async (values: Values): Promise<void> => {
    const applied = await write.policy({ ...edit, message: values.required('message') })
    draft.set(undefined)
    const undo = (): Promise<unknown> => write.rollBack({ version, baseVersion: applied.version })
    toast(`Version ${applied.version} is applied.`, { undo: applied.changed ? undo : undefined })
  }
  showDialog(
    <FormDialog title={`Apply version ${version + 1}`} submit="Apply" wide onSubmit={apply}>
      <Diff diff={diff} />
      {warnings.length > 0 && (
        <Notice tone="warning">{warnings.map(({ message }) => visible(message)).join('\n')}</Notice>
      )}
      <Input
        label="What changed, and why"
        name="message"
        maxLength={1000}
        autofocus
        hint="Every connected agent gets it within a second. You can roll it back."
      />
    </FormDialog>,
  )
}

function Conflict({ edit, current }: { edit: Draft; current: PolicyDocument }): VNode {
  const theirs = useLive(read.diff({ from: edit.baseVersion, to: current.version }), ONCE)
  return (
    <Notice tone="warning">
      <div class="stack tight">
        <p>
          <strong>
            {visible(current.author)} applied version {current.version} while you were editing version{' '}
            {edit.baseVersion}.
          </strong>{' '}
          Your text is kept. Copy their change into it, or applying it will undo that change.
        </p>
        <Loaded live={theirs}>{({ diff }) => <Diff diff={diff} />}</Loaded>
        <div class="row">
          <Button onClick={() => draft.set({ ...edit, baseVersion: current.version })}>
            Continue with my text
          </Button>
        </div>
      </div>
    </Notice>
  )
}

export function Editor({ current }: { current: PolicyDocument }): VNode {
  const mayEdit = useHolds('operator')
  const kept = useStore(draft)
  const edit = mayEdit ? kept : undefined
  const text = edit?.text ?? current.text
  const checked = useCheck(mayEdit ? text : undefined)
  const { errors = [], warnings = [] } = checked?.check ?? {}
  const conflict = edit && edit.baseVersion !== current.version

  const area = useRef<HTMLTextAreaElement>(null)
  const goTo = (line: number): void => selectLine(area.current as HTMLTextAreaElement, line)
  const [linked] = useParam('line')
  useEffect(() => {
    if (Number(linked) > 0) goTo(Number(linked))
  }, [linked])

  const onInput = (typed: string): void =>
    draft.set(
      typed === current.text ? undefined : { text: typed, baseVersion: edit?.baseVersion ?? current.version },
    )
  const discard = (): void =>
    confirm('Discard your edits?', `The editor goes back to version ${current.version}.`, 'Discard', () =>
      draft.set(undefined),
    )
  const item = (tone: 'critical' | 'warning', { line, message }: Problem): VNode => (
    <li key={`${line} ${message}`}>
      <Badge tone={tone}>{tone === 'critical' ? 'Error' : 'Warning'}</Badge>{' '}
      {line && (
        <Button class="small" onClick={() => goTo(line)}>
          Line {line}
        </Button>
      )}
      <p>{visible(message)}</p>
    </li>
  )

  return (
    <>
      {conflict && <Conflict edit={edit} current={current} />}
      <div class="columns editor">
        <Card
          title={current.version > 0 ? `Version ${current.version}` : 'No policy yet'}
          note={
            edit ? (
              <Badge tone="info">Edited, not applied</Badge>
            ) : (
              current.version > 0 && (
                <>
                  by {visible(current.author)}, <Relative at={current.at} />
                </>
              )
            )
          }
          actions={
            mayEdit && (
              <>
                {edit && <Button onClick={discard}>Discard…</Button>}
                <Button
                  class="primary"
                  disabled={!edit || conflict || (checked?.text === text && errors.length > 0)}
                  onClick={() => edit && review(edit)}
                >
                  Review and apply…
                </Button>
              </>
            )
          }
        >
          <Source
            area={area}
            text={text}
            errors={[...new Set(errors.flatMap(({ line }) => line ?? []))]}
            onInput={mayEdit ? onInput : undefined}
          />
        </Card>
        <div class="stack">
          {mayEdit && (
            <Card title="Check">
              <ul class="items" aria-live="polite">
                {errors.map((problem) => item('critical', problem))}
                {warnings.map((problem) => item('warning', problem))}
                {checked?.error && <li>It could not be checked. {checked.error.message}</li>}
                {errors.length === 0 && !checked?.error && (
                  <li>
                    {checked?.text === text ? <Badge tone="good">Valid</Badge> : <Muted>Checking…</Muted>}
                  </li>
                )}
              </ul>
            </Card>
          )}
          <RolloutCard />
        </div>
      </div>
    </>
  )
}
