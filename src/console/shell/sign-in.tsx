import type { VNode } from 'preact'
import { useEffect } from 'preact/hooks'
import { signIn } from '../data/session.ts'
import { Form, Input } from '../ui/form.tsx'
import { Notice } from '../ui/layout.tsx'
import { Brand } from './sidebar.tsx'

/** It keeps the address, so a link from an alert opens once its reader has signed in. */
export function SignIn({ reason }: { reason?: string }): VNode {
  useEffect(() => {
    document.title = 'Sign in · Heatsink'
    document.querySelector('input')?.focus()
  }, [])
  const hint = (
    <>
      <code>heatsink serve</code> prints the admin token on its first start, unless{' '}
      <code>HEATSINK_TOKEN</code> sets it. An admin can make a token for you.
    </>
  )
  return (
    <main class="sign-in stack">
      <Brand />
      <h1>Sign in</h1>
      {reason && <Notice tone="warning">{reason}</Notice>}
      <Form submit="Sign in" onSubmit={(values) => signIn(values.required('token'))}>
        <Input label="Token" name="token" type="password" required hint={hint} />
      </Form>
    </main>
  )
}
