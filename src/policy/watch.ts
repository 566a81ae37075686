import { stat } from 'node:fs/promises'
import { resolve } from 'node:path'
import type { Clock } from '../base/clock.ts'
import { readPolicyFile } from './file.ts'
import type { Policy } from './policy.ts'

const POLL_MS = 250

export interface PolicyListener {
  /** May throw to refuse it. */
  changed(policy: Policy): void
  /** The file is valid, whether or not the policy in it is new. */
  accepted(): void
  refused(error: Error): void
}

/**
 * Reads a policy file now, and again whenever it changes. It polls, because that also follows renames and the
 * swapped symbolic links of a Kubernetes ConfigMap. A change counts once it has stood for two polls, so that
 * a file that is still being written is not taken for a shorter policy.
 */
export function watchPolicyFile(
  file: string,
  clock: Clock,
  listener: PolicyListener,
): { policy: Policy; stop: () => void } {
  const path = resolve(file)
  let current = readPolicyFile(path)
  let seen: string | undefined
  let handled: string | undefined
  let busy = false
  let stopped = false

  async function poll(): Promise<void> {
    if (busy) return
    busy = true
    const version = await stat(path).then(
      ({ ino, size, mtimeMs, ctimeMs }) => `${ino} ${size} ${mtimeMs} ${ctimeMs}`,
      () => 'missing',
    )
    busy = false
    const settled = version === seen
    seen = version
    if (stopped || !settled || version === handled) return
    handled = version
    try {
      const next = readPolicyFile(path)
      if (JSON.stringify(next.settings) !== JSON.stringify(current.settings)) listener.changed(next)
      current = next
      listener.accepted()
    } catch (error) {
      listener.refused(error as Error)
    }
  }

  const stopTimer = clock.every(POLL_MS, () => void poll())
  const stop = (): void => {
    stopped = true
    stopTimer()
  }
  return { policy: current, stop }
}
