import { type FileHandle, open, rm } from 'node:fs/promises'
import { HeatsinkError } from '../../base/errors.ts'
import type { Argument } from '../../redis/key.ts'

export type Command = Argument[]

const CRLF = Buffer.from('\r\n')

function encode(commands: Command[]): Buffer {
  const parts: Buffer[] = []
  for (const command of commands) {
    parts.push(Buffer.from(`*${command.length}\r\n`))
    for (const arg of command) {
      const bytes = typeof arg === 'string' ? Buffer.from(arg) : arg
      parts.push(Buffer.from(`$${bytes.length}\r\n`), bytes, CRLF)
    }
  }
  return Buffer.concat(parts)
}

/** Commands in the Redis protocol, which `redis-cli --pipe` replays. */
export class ExportFile {
  readonly #path: string
  readonly #handle: FileHandle
  #size = 0
  #lastStart = 0

  private constructor(path: string, handle: FileHandle) {
    this.#path = path
    this.#handle = handle
  }

  /** An existing file may be the only copy of what an earlier run deleted, so it is never replaced. */
  static async create(path: string): Promise<ExportFile> {
    const handle = await open(path, 'ax', 0o600).catch((error: NodeJS.ErrnoException) => {
      const why = error.code === 'EEXIST' ? 'it exists already; name a new file' : error.message
      throw new HeatsinkError('BAD_FILE', `Cannot export to ${path}: ${why}. Nothing was deleted.`)
    })
    return new ExportFile(path, handle)
  }

  async append(commands: Command[]): Promise<void> {
    const bytes = encode(commands)
    await this.#handle.appendFile(bytes)
    this.#lastStart = this.#size
    this.#size += bytes.length
  }

  async replaceLast(commands: Command[]): Promise<void> {
    await this.#handle.truncate(this.#lastStart)
    this.#size = this.#lastStart
    await this.append(commands)
  }

  /** Resolves once everything appended is on the disk. */
  sync(): Promise<void> {
    return this.#handle.sync()
  }

  close(): Promise<void> {
    return this.#handle.close()
  }

  /** For a file whose data is still all in Redis. */
  async discard(): Promise<void> {
    await this.close()
    await rm(this.#path)
  }
}
