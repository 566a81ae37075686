import type { Argument, Key } from '../redis/key.ts'
import { toKey } from '../redis/key.ts'
import type { Link } from './link.ts'

/** Whether the application's connection is under WATCH or inside MULTI, where every read must be its own. */
export class Session {
  /** Neither. */
  plain = true
  inMulti = false
  /** One watched key for each node that had one. */
  private readonly watched = new Map<string, Key>()
  private readonly link: Link

  constructor(link: Link) {
    this.link = link
  }

  /** Call as soon as the command is issued, and again whenever it is sent. */
  opening(name: string, args: readonly Argument[]): void {
    if (name === 'multi') this.inMulti = true
    if (name === 'watch' && args[0] !== undefined) {
      const key = toKey(args[0])
      this.watched.set(this.link.nodeOf(key), key)
    }
    this.update()
  }

  watchedKeys(): Key[] {
    return [...this.watched.values()]
  }

  /** Call when the command is sent. `node` is where it goes, if that is known. */
  closing(name: string, node: string | undefined): void {
    // Without MULTI, Redis refuses EXEC and DISCARD and keeps watching.
    const ends = this.inMulti ? name === 'exec' || name === 'discard' : name === 'unwatch'
    if (ends || name === 'reset') this.end(name === 'unwatch' ? undefined : node)
  }

  /** The connection to one node, or to all, is back in its first state. */
  end(node?: string): void {
    this.inMulti = false
    for (const [watchedAt, key] of this.watched) {
      if (node === undefined || node === watchedAt || node === this.link.nodeOf(key))
        this.watched.delete(watchedAt)
    }
    this.update()
  }

  private update(): void {
    this.plain = !this.inMulti && this.watched.size === 0
  }
}
