import { execFileSync, type SpawnOptions, spawn } from 'node:child_process'
import { once } from 'node:events'
import { existsSync, readFileSync } from 'node:fs'

export function isRunning(pid: number) {
  try {
    process.kill(pid, 0)
    // An orphan stays a zombie in a container whose first process does not reap.
    return process.platform !== 'linux' || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

/** The ids of a process's children. */
export function childrenOf(parent: number) {
  // Slim Linux images have no ps.
  const listing = `/proc/${parent}/task/${parent}/children`
  if (existsSync(listing)) return readFileSync(listing, 'utf8').split(' ').filter(Boolean).map(Number)
  const table = execFileSync('ps', ['-A', '-o', 'pid=,ppid='], { encoding: 'utf8' })
  const rows = table.split('\n').map((row) => row.trim().split(/\s+/).map(Number))
  return rows.filter(([, ppid]) => ppid === parent).map(([pid]) => pid)
}

/** Starts a program. `output` grows as it prints, and `result` adds the exit code, whatever it is. */
export function launch(program: string, args: string[], options: SpawnOptions = {}) {
  const child = spawn(program, args, { ...options, stdio: ['ignore', 'pipe', 'pipe'] })
  const output = { stdout: '', stderr: '' }
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text
    })
  }
  return { child, output, result: once(child, 'close').then(([code]) => ({ code, ...output })) }
}
