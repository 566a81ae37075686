import { afterIo } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import type { Argument } from '../../redis/key.ts'
import type { Backend } from '../shared/backend.ts'
import { inexact } from '../shared/checks.ts'
import { bucketOf } from '../shared/placement.ts'
import type { Layout } from './layout.ts'
import { READ_MEMBERS, WRITE_MEMBERS } from './part-script.ts'
import { allParts, type Parts, Refused } from './parts.ts'

/** These keep each script short. */
const MAX_COMMANDS = 256
const MAX_BYTES = 256 * 1024
const MAX_ROUND = 8192
const MAX_WAITING = 100_000

/** A Redis command about one member, with a reply that is not a list. */
export interface MemberCommand {
  /** In upper case. */
  name: string
  /** The arguments after the key. */
  args: readonly Argument[]
  /** Which of them is the member. */
  memberAt: number
  writes: boolean
}

interface Call {
  commands: readonly MemberCommand[]
  /** Runs alone, in place of commands. */
  task: (() => Promise<unknown>) | undefined
  replies: unknown[]
  taken: number
  unanswered: number
  resolve(value: never): void
  reject(error: unknown): void
}

interface Entry {
  command: MemberCommand
  call: Call
  index: number
  state: 'waiting' | 'answered' | 'delivered'
  reply: unknown
}

/**
 * Sends one collection's calls in rounds: a script for each part, and the next round once all have answered.
 * So calls take effect in the order in which they were made, across retries and changes of layout.
 */
export class Rounds {
  private readonly backend: Backend
  private readonly parts: Parts
  private readonly queue: Call[] = []
  private running = false

  constructor(backend: Backend, parts: Parts) {
    this.backend = backend
    this.parts = parts
  }

  /** The raw replies, in order. */
  send(commands: readonly MemberCommand[]): Promise<unknown[]> {
    return this.enqueue(commands, undefined)
  }

  alone<T>(task: () => Promise<T>): Promise<T> {
    return this.enqueue([], task)
  }

  /** Starts a read once the earlier calls are answered. It holds up no later one. */
  after<T>(read: () => Promise<T>): Promise<T> {
    return this.backend.accept(() => (this.running ? this.send([]).then(read) : read()))
  }

  private enqueue<T>(commands: readonly MemberCommand[], task: Call['task']): Promise<T> {
    return new Promise((resolve, reject) => {
      this.backend.assertOpen()
      if (this.queue.length >= MAX_WAITING)
        throw new HeatsinkError(
          'BUSY',
          `${MAX_WAITING} calls are waiting for Redis; await some before making more`,
        )
      this.queue.push({ commands, task, replies: [], taken: 0, unanswered: commands.length, resolve, reject })
      if (this.running) return
      this.running = true
      void this.backend.finish(() => this.drain())
    })
  }

  private async drain(): Promise<void> {
    for (let first = this.queue[0]; first; first = this.queue[0]) {
      if (first.task) {
        this.queue.shift()
        await first.task().then(first.resolve as (value: unknown) => void, first.reject)
      } else {
        await new Promise<void>(afterIo)
        await this.round()
      }
    }
    this.running = false
  }

  private async round(): Promise<void> {
    const entries: Entry[] = []
    let whole = 0
    for (const call of this.queue) {
      if (call.task) break
      for (; call.taken < call.commands.length && entries.length < MAX_ROUND; call.taken++) {
        const command = call.commands[call.taken] as MemberCommand
        entries.push({ command, call, index: call.taken, state: 'waiting', reply: undefined })
      }
      if (call.taken < call.commands.length) break
      whole++
    }
    const calls = this.queue.splice(0, whole)
    try {
      if (entries.length > 0)
        await this.parts.use(
          (layout) => this.step(layout, entries),
          () => deliver(entries),
        )
    } catch (error) {
      for (const { state, call } of entries) if (state !== 'delivered') fail(call, error)
    }
    for (const call of calls) if (call.commands.length === 0) call.resolve([] as never)
  }

  private step(layout: Layout | undefined, entries: Entry[]): Promise<unknown> {
    const buckets = layout?.current.buckets ?? 1
    const groups = new Map<number, Entry[]>()
    for (const entry of entries) {
      if (entry.state !== 'waiting') continue
      const { args, memberAt } = entry.command
      const bucket = buckets === 1 ? 0 : bucketOf(args[memberAt] as Argument, buckets)
      const group = groups.get(bucket)
      if (group) group.push(entry)
      else groups.set(bucket, [entry])
    }
    return allParts([...groups].map(([bucket, group]) => this.sendPart(layout, bucket, group)))
  }

  private async sendPart(layout: Layout | undefined, bucket: number, group: Entry[]): Promise<void> {
    for (let next = 0; next < group.length; ) {
      const start = next
      const packed: Argument[] = []
      let script = READ_MEMBERS
      for (let bytes = 0; next < group.length && next - start < MAX_COMMANDS && bytes < MAX_BYTES; next++) {
        const { name, args, memberAt, writes } = (group[next] as Entry).command
        packed.push(name, writes ? String(memberAt + 1) : '0', String(args.length), ...args)
        for (const arg of args) bytes += arg.length
        if (writes) script = WRITE_MEMBERS
      }
      try {
        const replies = (await this.parts.run(layout, bucket, script, packed)) as unknown[]
        for (const [at, reply] of replies.entries()) answer(group[start + at] as Entry, reply)
      } catch (error) {
        if (error instanceof Refused) throw error
        // Whether these ran is unknown, so they must not be sent again with the calls of another part.
        for (const entry of group.slice(start)) answer(entry, error)
        return
      }
    }
  }
}

function answer(entry: Entry, reply: unknown): void {
  entry.state = 'answered'
  entry.reply = Array.isArray(reply) ? commandError(String(reply[0])) : reply
}

function commandError(message: string): Error {
  if (/^INEXACT|would overflow/.test(message)) return inexact('The result of the increment')
  return Object.assign(new Error(message), { name: 'ReplyError' })
}

function deliver(entries: Entry[]): void {
  for (const entry of entries) {
    if (entry.state !== 'answered') continue
    entry.state = 'delivered'
    const { call, index, reply } = entry
    if (reply instanceof Error) fail(call, reply)
    else call.replies[index] = reply
    if (--call.unanswered === 0) call.resolve(call.replies as never)
  }
}

function fail(call: Call, error: unknown): void {
  call.taken = call.commands.length
  call.reject(error)
}
