import type { ComponentChildren, InputHTMLAttributes, TargetedSubmitEvent, VNode } from 'preact'
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks'
import { Notice, type Parent } from './layout.tsx'
import { toastFailure } from './toasts.tsx'

/** What a form holds. A field that was left blank is undefined. */
export class Values {
  private readonly data: FormData

  constructor(form: HTMLFormElement) {
    this.data = new FormData(form)
  }

  /** As it was typed, for key names and secrets, in which spaces count. */
  exact(name: string): string | undefined {
    return (this.data.get(name) as string | null) || undefined
  }

  text(name: string): string | undefined {
    return this.exact(name)?.trim() || undefined
  }

  required(name: string): string {
    return this.text(name) ?? ''
  }

  number(name: string): number | undefined {
    const text = this.text(name)
    return text === undefined ? undefined : Number(text)
  }

  flag(name: string): boolean {
    return this.data.has(name)
  }

  all(name: string): string[] {
    return this.data.getAll(name) as string[]
  }

  lines(name: string): string[] {
    return (this.exact(name) ?? '').split(/\r?\n/).filter((line) => line.trim())
  }
}

/** Runs one thing at a time, so that a double click does it once. */
function useBusy(): [
  busy: boolean,
  run: (work: () => unknown, onError: (error: Error) => void) => Promise<void>,
] {
  const [busy, setBusy] = useState(false)
  const running = useRef(false)
  const run = async (work: () => unknown, onError: (error: Error) => void): Promise<void> => {
    if (running.current) return
    running.current = true
    setBusy(true)
    try {
      await work()
    } catch (error) {
      onError(error as Error)
    }
    running.current = false
    setBusy(false)
  }
  return [busy, run]
}

export interface FormProps extends Parent {
  submit: string
  danger?: boolean
  /** If it throws, the message is shown and what was typed stays. */
  onSubmit(values: Values, form: HTMLFormElement): unknown
  onInput?(values: Values): void
  onCancel?(): void
}

export function Form({ submit, danger, onSubmit, onInput, onCancel, children }: FormProps): VNode {
  const [error, setError] = useState<Error>()
  const [busy, run] = useBusy()
  const send = (event: TargetedSubmitEvent<HTMLFormElement>): void => {
    event.preventDefault()
    const form = event.currentTarget
    setError(undefined)
    void run(() => onSubmit(new Values(form), form), setError)
  }
  return (
    <form class="form" onSubmit={send} onInput={({ currentTarget }) => onInput?.(new Values(currentTarget))}>
      {children}
      {error && <Notice tone="critical">{error.message}</Notice>}
      <div class="row end">
        {onCancel && (
          <button type="button" onClick={onCancel}>
            Cancel
          </button>
        )}
        <button type="submit" class={danger ? 'danger' : 'primary'} aria-busy={busy}>
          {submit}
        </button>
      </div>
    </form>
  )
}

interface ButtonProps extends Parent {
  class?: string
  /** For a button that stands in each row, to say which row. */
  label?: string
  disabled?: boolean
  onClick(): unknown
}

/** Shows that it is working, and says so if it fails. */
export function Button({ class: look, label, disabled, onClick, children }: ButtonProps): VNode {
  const [busy, run] = useBusy()
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      disabled={disabled}
      aria-busy={busy}
      onClick={() => run(onClick, toastFailure)}
    >
      {children}
    </button>
  )
}

interface FieldProps {
  label: string
  name: string
  hint?: ComponentChildren
  /** What it holds at first. From then on the form has it, so a refresh cannot undo typing. */
  initial?: string | number | null
}

interface Control {
  id: string
  name: string
  'aria-describedby'?: string
}

function Field({
  label,
  name,
  hint,
  children,
}: FieldProps & { children: (control: Control) => VNode }): VNode {
  const id = useId()
  return (
    <div class="field">
      <label for={id}>{label}</label>
      {children({ id, name, 'aria-describedby': hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  )
}

type InputProps = FieldProps &
  Pick<
    InputHTMLAttributes,
    'required' | 'placeholder' | 'min' | 'max' | 'step' | 'maxLength' | 'class' | 'autofocus'
  > & {
    type?: 'text' | 'number' | 'password' | 'url' | 'datetime-local'
  }

export function Input({ label, name, hint, initial, type = 'text', ...rest }: InputProps): VNode {
  const [first] = useState(String(initial ?? ''))
  return (
    <Field label={label} name={name} hint={hint}>
      {(control) => (
        <input
          {...control}
          {...rest}
          type={type as 'text'}
          defaultValue={first}
          autocomplete="off"
          spellcheck={false}
        />
      )}
    </Field>
  )
}

type AreaProps = FieldProps & { rows?: number; required?: boolean; placeholder?: string; class?: string }

export function TextArea({ label, name, hint, initial, rows = 3, ...rest }: AreaProps): VNode {
  const [first] = useState(String(initial ?? ''))
  return (
    <Field label={label} name={name} hint={hint}>
      {(control) => <textarea {...control} {...rest} rows={rows} defaultValue={first} spellcheck={false} />}
    </Field>
  )
}

export type Choice = string | [value: string, label: string]

export function Select({ choices, ...field }: FieldProps & { choices: readonly Choice[] }): VNode {
  const select = useRef<HTMLSelectElement>(null)
  useLayoutEffect(() => {
    if (select.current && field.initial) select.current.value = String(field.initial)
  }, [])
  const pairs = choices.map((choice) => (typeof choice === 'string' ? [choice, choice] : choice))
  return (
    <Field {...field}>
      {(control) => (
        <select {...control} ref={select}>
          {pairs.map(([value, label]) => (
            <option key={value} value={value}>
              {label}
            </option>
          ))}
        </select>
      )}
    </Field>
  )
}

interface CheckboxProps {
  label: string
  name: string
  value?: string
  initial?: boolean
}

export function Checkbox({ label, name, value = 'on', initial }: CheckboxProps): VNode {
  const [first] = useState(initial)
  return (
    <label class="checkbox">
      <input type="checkbox" name={name} value={value} defaultChecked={first} /> {label}
    </label>
  )
}
