import { readFileSync } from 'node:fs'

export function isRunning(pid: number) {
  try {
    process.kill(pid, 0)
    // An orphan stays a zombie in a container whose first process does not reap.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}
