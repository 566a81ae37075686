import type { ComponentChildren, VNode } from 'preact'
import { useId, useLayoutEffect, useRef } from 'preact/hooks'
import { Store, useStore } from '../data/store.ts'
import { Form, type FormProps } from './form.tsx'
import type { Parent } from './layout.tsx'

/** One dialog at a time. It is kept outside the page, so a row that goes away does not take it along. */
const open = new Store<VNode | undefined>(undefined)

export const showDialog = (dialog: VNode): void => open.set(dialog)
export const closeDialog = (): void => open.set(undefined)

export function Dialogs(): ComponentChildren {
  return useStore(open)
}

interface DialogProps extends Parent {
  title: string
  wide?: boolean
}

/** The browser's own modal dialog, which keeps the focus inside and closes on Escape. */
export function Dialog({ title, wide, children }: DialogProps): VNode {
  const dialog = useRef<HTMLDialogElement>(null)
  const id = useId()
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null
    const element = dialog.current as HTMLDialogElement
    element.showModal()
    return () => {
      element.close()
      ;(opener?.isConnected ? opener : document.querySelector('main'))?.focus({ preventScroll: true })
    }
  }, [])
  return (
    <dialog ref={dialog} class={wide ? 'wide' : undefined} aria-labelledby={id} onCancel={closeDialog}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  )
}

/** Closes once `onSubmit` has succeeded, unless that opened another dialog. */
export function FormDialog({ title, wide, onSubmit, ...form }: DialogProps & FormProps): VNode {
  const submit: FormProps['onSubmit'] = async (values, element) => {
    const shown = open.value
    await onSubmit(values, element)
    if (open.value === shown) closeDialog()
  }
  return (
    <Dialog title={title} wide={wide}>
      <Form {...form} onSubmit={submit} onCancel={closeDialog} />
    </Dialog>
  )
}

/** Asks before something that cannot be undone. The focus starts on Cancel. */
export function confirm(
  title: string,
  consequence: ComponentChildren,
  submit: string,
  work: () => unknown,
): void {
  showDialog(
    <FormDialog title={title} submit={submit} danger onSubmit={work}>
      <p>{consequence}</p>
    </FormDialog>,
  )
}

/** A dialog that only shows something. */
export function inform(title: string, content: ComponentChildren, wide?: 'wide'): void {
  showDialog(
    <Dialog title={title} wide={Boolean(wide)}>
      <div class="form">
        {content}
        <div class="row end">
          <button type="button" onClick={closeDialog}>
            Close
          </button>
        </div>
      </div>
    </Dialog>,
  )
}
