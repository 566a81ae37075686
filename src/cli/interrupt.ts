import { constants } from 'node:os'

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const

/** Turns Ctrl-C and its kin into an abort, lets `work` clean up, and sets the shell's usual exit code. */
export async function interruptible(
  work: (signal: AbortSignal) => Promise<void>,
  signals: readonly NodeJS.Signals[] = SIGNALS,
): Promise<void> {
  const controller = new AbortController()
  const interrupt = (name: NodeJS.Signals) => {
    process.exitCode = 128 + constants.signals[name]
    controller.abort()
  }
  // Not `once`: under npm, one Ctrl-C arrives from the terminal and again from npm.
  for (const name of signals) process.on(name, interrupt)
  try {
    await work(controller.signal)
  } catch (error) {
    if (!controller.signal.aborted) throw error
  }
}
