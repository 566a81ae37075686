import { fork } from 'node:child_process'
import { once } from 'node:events'
import { fileURLToPath } from 'node:url'
import { until } from '../../src/demo/servers/until.ts'
import type { Storage } from '../../src/server/storage/open.ts'

const TOKEN = 'a-token-for-a-server-process'

/** How Node starts the `heatsink` command. */
export interface Program {
  file: URL
  execArgv: string[]
}

export const FROM_SOURCE: Program = {
  file: new URL('../../src/cli/main.ts', import.meta.url),
  execArgv: ['--import', 'tsx'],
}

export type ServerProcess = Awaited<ReturnType<typeof startServerProcess>>

/** `heatsink serve` in a process of its own. `call` throws unless the server acknowledges. */
export async function startServerProcess({ file, execArgv }: Program, storage: Storage, port = 0) {
  const where = 'data' in storage ? ['--data', storage.data] : ['--database', storage.database]
  const child = fork(fileURLToPath(file), ['serve', '--listen', String(port), ...where], {
    env: { ...process.env, HEATSINK_TOKEN: TOKEN, HEATSINK_DATABASE: undefined },
    execArgv,
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  })
  const exited = once(child, 'exit')
  const kill = async () => {
    child.kill('SIGKILL')
    await exited
  }
  let output = ''
  child.stdout?.on('data', (text) => {
    output += text
  })
  const url = await until(() => /Listening on (\S+)/.exec(output)?.[1], { timeoutMs: 50_000 }).catch(
    async (error) => {
      await kill()
      throw error
    },
  )
  async function call<Result>(method: string, path: string, body?: object): Promise<Result> {
    const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' }
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) })
    if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
    return (
      response.headers.get('content-type')?.includes('json') ? response.json() : response.text()
    ) as never
  }
  return { url, token: TOKEN, child, call, kill }
}

/** Leaves one condition, which fires at the second look that finds a node's `metric` above `over`. */
export async function alertAtOnce({ call }: ServerProcess, metric: string, over: number): Promise<void> {
  const settings = await call<object>('GET', '/api/alert-settings')
  const conditions = [{ name: metric, on: 'node', all: [{ metric, over }] }]
  await call('PUT', '/api/alert-settings', { ...settings, sustain: '1ms', conditions })
}
