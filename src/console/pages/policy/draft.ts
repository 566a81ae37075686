import { remembered, Store } from '../../data/store.ts'

/** An edit that is not applied yet. It outlasts a reload, another page and the end of a session. */
export interface Draft {
  text: string
  baseVersion: number
}

const saved = remembered('sessionStorage', 'policy-draft')

function restore(): Draft | undefined {
  const [, version, text = ''] = /^(\d+)\n(.*)$/s.exec(saved.get() ?? '') ?? []
  return version ? { baseVersion: Number(version), text } : undefined
}

export const draft = new Store(restore())
draft.subscribe(() => saved.set(draft.value && `${draft.value.baseVersion}\n${draft.value.text}`))
