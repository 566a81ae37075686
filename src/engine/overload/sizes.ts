import { LRUCache } from 'lru-cache'
import type { Clock } from '../../base/clock.ts'
import { LENGTH_OF } from '../../redis/heavy.ts'
import { type Argument, detach, type Key, toArgument } from '../../redis/key.ts'
import type { Commands } from '../commands.ts'

const REFRESH_AFTER_MS = 1000
/** An older size is not used at all. */
const FORGET_AFTER_MS = 3000
/** When Redis does not say in time, the command goes ahead: the guard is protection, not correctness. */
const TIMEOUT_MS = 1000
const MAX_ENTRIES = 10_000
const MAX_RANGES_PER_KEY = 16

interface Size {
  elements: number | undefined
  at: number
  askedAt: number | undefined
}

export interface SizesParts {
  clock: Clock
  commands: Commands
}

/** How many elements guarded keys hold, asked of Redis on first sight and then at most once a second. */
export class Sizes {
  private readonly parts: SizesParts
  private readonly changed: () => void
  private readonly keys = new LRUCache<Key, Map<string, Size>>({
    maxSize: MAX_ENTRIES,
    sizeCalculation: () => 1,
  })

  constructor(parts: SizesParts, changed: () => void) {
    this.parts = parts
    this.changed = changed
  }

  /** The reply to a counting command, or `undefined` while it is awaited. Without a name, the type decides. */
  of(key: Key, name: string | undefined, rest: readonly Argument[], now: number): number | undefined {
    const size = this.entry(key, [name, ...rest].join(' '))
    if (size.askedAt === undefined && now - size.at >= REFRESH_AFTER_MS) this.ask(size, key, name, rest, now)
    if (now - size.at < FORGET_AFTER_MS) return size.elements
    return now - (size.askedAt ?? now) < TIMEOUT_MS ? undefined : (size.elements ?? 0)
  }

  /** For when the application has replaced or emptied a key, or all of them. */
  forget(key: Key | null): void {
    if (key === null) this.keys.clear()
    else this.keys.delete(key)
  }

  private entry(key: Key, id: string): Size {
    let sizes = this.keys.get(key)
    if (!sizes) {
      sizes = new Map()
      this.keys.set(detach(key), sizes)
    }
    let size = sizes.get(id)
    if (!size) {
      for (const [old, { askedAt }] of sizes)
        if (sizes.size >= MAX_RANGES_PER_KEY && askedAt === undefined) sizes.delete(old)
      size = { elements: undefined, at: Number.NEGATIVE_INFINITY, askedAt: undefined }
      sizes.set(id, size)
    }
    return size
  }

  private ask(size: Size, key: Key, name: string | undefined, rest: readonly Argument[], now: number): void {
    const { commands, clock } = this.parts
    const call = async (command: string, args: readonly Argument[]): Promise<unknown> => {
      // Out of the command that is being judged.
      await undefined
      return commands.ask('ordered', key, command, [toArgument(key), ...args])
    }
    const count = async (): Promise<unknown> => {
      const length = name ?? LENGTH_OF[String(await call('type', []))]
      return length ? call(length, rest) : 0
    }
    size.askedAt = now
    // On an error, such as the wrong type, the command itself will tell the application.
    count()
      .then(Number, () => 0)
      .then((elements) => {
        Object.assign(size, { elements, at: clock.now(), askedAt: undefined })
        this.changed()
      })
  }
}
