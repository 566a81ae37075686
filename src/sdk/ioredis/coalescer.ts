import type { Socket } from 'node:net'
import { afterIo } from '../../base/clock.ts'
import type { Client } from './types.ts'

/** Past this, Redis is better off starting on what there is. */
const MAX_HELD_READS = 32

/**
 * Lets reads on a busy connection leave in one socket write. ioredis makes a system call for each command,
 * which is three quarters of what a small read costs. Only reads wait, until the event loop has handled its
 * I/O: anything else sends them and goes at once, so a process that exits right after a write loses nothing.
 */
export class Coalescer {
  /** How many reads each corked socket holds. */
  private readonly held = new Map<Socket, number>()
  private scheduled = false

  /** Call just before a read is written to this connection. */
  hold({ stream, commandQueue, status }: Client): void {
    if (!stream || status !== 'ready' || !commandQueue?.length) return
    const count = this.held.get(stream) ?? 0
    if (count >= MAX_HELD_READS) stream.uncork()
    if (count === 0 || count >= MAX_HELD_READS) stream.cork()
    this.held.set(stream, (count % MAX_HELD_READS) + 1)
    if (this.scheduled) return
    this.scheduled = true
    afterIo(this.releaseScheduled)
  }

  /** Call just after anything else is written, and before the hooks go. */
  release(): void {
    if (this.held.size === 0) return
    for (const stream of this.held.keys()) stream.uncork()
    this.held.clear()
  }

  private readonly releaseScheduled = (): void => {
    this.scheduled = false
    this.release()
  }
}
