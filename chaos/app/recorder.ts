import { writeSync } from 'node:fs'
import { type Call, type Change, type Entry, now } from '../history.ts'
import { HISTORY_FD } from './plan.ts'

const MAX_ERROR_CHARS = 200

/** Makes calls, and writes their history to the parent process. */
export class Recorder {
  private readonly client: string
  private lines = ''

  constructor(client: string) {
    this.client = client
  }

  /** Gives the value, or `undefined` if the call failed. `make` is called at once. */
  async call(call: Call, make: () => Promise<number>): Promise<number | undefined> {
    const made = { type: 'operation', ...call, client: this.client, start: now() } as const
    try {
      const value = await make()
      this.add({ ...made, at: now(), value })
      return value
    } catch (error) {
      const { message, name, code = name } = error as Error & { code?: string }
      this.add({ ...made, at: now(), error: String(message).slice(0, MAX_ERROR_CHARS), errorCode: code })
      return undefined
    }
  }

  /** The parent hears of it before Redis can. */
  change(change: Change, make: () => Promise<number>): Promise<number | undefined> {
    this.add({ type: 'begin', at: now(), change })
    this.flush()
    return this.call(change, make)
  }

  add(entry: Entry): void {
    this.lines += `${JSON.stringify(entry)}\n`
  }

  flush(): void {
    const bytes = Buffer.from(this.lines)
    this.lines = ''
    for (let sent = 0; sent < bytes.length; ) sent += writeSync(HISTORY_FD, bytes, sent)
  }
}
