import { type Argument, detach, type Key, toArgument, toKey } from '../redis/key.ts'
import type { HotKey } from './hot-key.ts'
import type { Form } from './link.ts'
import { Read } from './read.ts'

const MAX_READS_PER_KEY = 1024
const MAX_ID_LENGTH = 16_384
/** The memory for all distinct reads that hold no cached reply. */
const READ_BUDGET_BYTES = 16 * 1024 * 1024
const READ_OVERHEAD_BYTES = 400

/** The keys that are hot now, and their distinct reads. Reads past the limits go straight to Redis. */
export class HotKeys {
  /** Text keys by the name that the application uses, so that the commonest lookup builds no string. */
  readonly byName: Map<string, HotKey> = new Map()
  private readonly byKey = new Map<Key, HotKey>()
  private readonly prefix: string
  private readBytes = 0
  /** What cached reads add to the budget, since the cache's own limits bound those. */
  private allowance = 0

  constructor(prefix: string) {
    this.prefix = prefix
  }

  get size(): number {
    return this.byKey.size
  }

  get(key: Key): HotKey | undefined {
    return this.byKey.get(key)
  }

  all(): IterableIterator<HotKey> {
    return this.byKey.values()
  }

  add(hot: HotKey): void {
    this.byKey.set(hot.key, hot)
    const name = this.nameOf(hot.key)
    if (name !== undefined) this.byName.set(name, hot)
  }

  delete(hot: HotKey): void {
    for (const read of hot.reads.values()) this.deleteRead(read)
    this.byKey.delete(hot.key)
    const name = this.nameOf(hot.key)
    if (name !== undefined) this.byName.delete(name)
  }

  /** `rest` are the arguments after the key, as Redis gets them. */
  readOf(hot: HotKey, form: Form, rest: readonly Argument[]): Read | undefined {
    const id = readId(form, rest)
    return hot.reads.get(id) ?? this.addRead(hot, form, rest, id)
  }

  /** Forgets the reads that nobody made since the last sweep and that hold nothing. */
  sweep(storedEntries: number): void {
    this.allowance = storedEntries * READ_OVERHEAD_BYTES
    for (const hot of this.byKey.values()) {
      for (const read of hot.reads.values()) {
        if (read.uses === 0 && !read.value && !read.warm && !hot.filling) this.deleteRead(read)
        read.uses = 0
      }
    }
  }

  private addRead(hot: HotKey, form: Form, rest: readonly Argument[], id: string): Read | undefined {
    const full = hot.reads.size >= MAX_READS_PER_KEY || this.readBytes >= READ_BUDGET_BYTES + this.allowance
    if (full || id.length > MAX_ID_LENGTH || !form.keepsArguments()) return undefined
    const kept = rest.map((arg) => (typeof arg === 'string' ? detach(arg) : Buffer.from(arg)))
    const keys = form.spec.read.multiKey ? [hot.key, ...kept.map(toKey)] : [hot.key]
    const read = new Read(detach(id), form, [toArgument(hot.key), ...kept], hot, keys)
    hot.reads.set(read.id, read)
    if (id === 'get') hot.get = read
    this.readBytes += costOf(read)
    return read
  }

  private deleteRead(read: Read): void {
    const hot = read.owner
    hot.reads.delete(read.id)
    hot.wanted.delete(read)
    if (hot.get === read) hot.get = undefined
    this.readBytes -= costOf(read)
  }

  private nameOf(key: Key): string | undefined {
    return key.isWellFormed() && key.startsWith(this.prefix)
      ? detach(key.slice(this.prefix.length))
      : undefined
  }
}

/** Tells a key's reads apart. `rest` are the arguments after the key. */
export function readId(form: Form, rest: readonly Argument[]): string {
  let id = form.id
  for (const arg of rest) {
    id += typeof arg === 'string' ? ` ${arg.length}:${arg}` : ` ${arg.length}#${arg.toString('latin1')}`
  }
  return id
}

function costOf(read: Read): number {
  return READ_OVERHEAD_BYTES + 2 * read.id.length
}
