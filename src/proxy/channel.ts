import type { ChildProcess } from 'node:child_process'

type Methods<T> = { [Name in keyof T]: (...args: never[]) => unknown }

type Message =
  { id: number; method: string; args: unknown[] } | { id: number; result?: unknown; error?: string }

/** Calls between the supervisor and one worker, in both directions. */
export class Channel<Remote extends Methods<Remote>> {
  private readonly other: ChildProcess | NodeJS.Process
  private readonly waiting = new Map<number, { resolve(result: never): void; reject(error: Error): void }>()
  private calls = 0

  constructor(other: ChildProcess | NodeJS.Process, local: object) {
    this.other = other
    other.on('message', async (message: Message) => {
      const { id } = message
      if ('method' in message) {
        const method = (local as Record<string, (...args: unknown[]) => unknown>)[message.method]
        try {
          this.send({ id, result: await method?.(...message.args) })
        } catch (error) {
          this.send({ id, error: (error as Error).message })
        }
        return
      }
      if (message.error === undefined) this.waiting.get(id)?.resolve(message.result as never)
      else this.waiting.get(id)?.reject(new Error(message.error))
      this.waiting.delete(id)
    })
    other.once('exit', () => {
      for (const { reject } of this.waiting.values()) reject(new Error('A worker has exited'))
    })
  }

  call<Name extends keyof Remote & string>(
    method: Name,
    ...args: Parameters<Remote[Name]>
  ): Promise<Awaited<ReturnType<Remote[Name]>>> {
    return new Promise((resolve, reject) => {
      const id = ++this.calls
      this.waiting.set(id, { resolve, reject })
      this.send({ id, method, args })
    })
  }

  /** A message to a process that has gone is dropped, and its exit fails the call. */
  private send(message: Message): void {
    ;(this.other as ChildProcess).send(message, () => undefined)
  }
}
