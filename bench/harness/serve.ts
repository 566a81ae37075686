import { fork } from 'node:child_process'
import { once } from 'node:events'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import type { Readable } from 'node:stream'
import { fileURLToPath } from 'node:url'
import { until } from '../../src/demo/servers/until.ts'

const TOKEN = 'a-token-for-the-benchmark'
const COMMAND = fileURLToPath(new URL('../../dist/cli/main.mjs', import.meta.url))
const TELL_USAGE = 'data:text/javascript,process.on("message",()=>process.send(process.resourceUsage()))'

export interface Served {
  url: string
  token: string
  call<Result>(method: string, path: string, body?: object): Promise<Result>
  /** Of all its threads, since it started. */
  usage(): Promise<{ cpuMs: number; peakBytes: number }>
}

/** Runs `task` against the built `heatsink serve`, in a process of its own with an empty database. */
export async function withServer<T>(task: (server: Served) => Promise<T>): Promise<T> {
  const data = mkdtempSync(join(tmpdir(), 'heatsink-bench-'))
  const child = fork(COMMAND, ['serve', '--listen', '0', '--data', data], {
    env: { ...process.env, HEATSINK_TOKEN: TOKEN },
    execArgv: ['--import', TELL_USAGE],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  })
  const exited = once(child, 'exit')
  let output = ''
  ;(child.stdout as Readable).on('data', (text) => {
    output += text
  })
  try {
    const url = await until(() => /Listening on (\S+)/.exec(output)?.[1])
    return await task({
      url,
      token: TOKEN,
      async call(method, path, body) {
        const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' }
        const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) })
        if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`)
        return response.json() as never
      },
      async usage() {
        child.send('usage')
        const [usage] = (await once(child, 'message')) as [NodeJS.ResourceUsage]
        return { cpuMs: (usage.userCPUTime + usage.systemCPUTime) / 1000, peakBytes: usage.maxRSS * 1024 }
      },
    })
  } finally {
    child.kill('SIGKILL')
    await exited
    rmSync(data, { recursive: true, force: true })
  }
}
