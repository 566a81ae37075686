import type { Wire } from '../../redis/resp/wire.ts'
import type { Client } from '../client.ts'
import { MODULE_COMMAND_MS } from '../limits.ts'
import { LOST } from '../upstream/connection.ts'
import type { Router } from '../upstream/router.ts'
import type { Entry } from './table.ts'

/** A command that may block on a client's own connection, and how it ends when that client's time is up. */
export class Wait {
  private readonly client: Client
  private readonly own: Router
  private readonly isModules: boolean
  private patience: NodeJS.Timeout | undefined
  private hungUp = false

  constructor(client: Client, own: Router, { name }: Entry) {
    this.client = client
    this.own = own
    this.isModules = name === ''
  }

  stop(departed: boolean): void {
    if (this.isModules) this.patience ??= setTimeout(() => this.end(departed), MODULE_COMMAND_MS).unref()
    else this.end(departed)
  }

  /** What the client gets. It connects again after a closed connection, but would pass an error on. */
  answered(frame: Wire): Wire {
    clearTimeout(this.patience)
    return this.hungUp && LOST.test(frame) ? '' : frame
  }

  /** A pop must not take an element that nobody gets: not for a client that has left, nor as the proxy stops. */
  private end(departed: boolean): void {
    const waiting = [...this.own.all()].filter(({ pending }) => pending > 0)
    if (departed || waiting.length === 0) {
      this.client.destroy()
      return
    }
    this.hungUp = true
    this.client.finish('quitting')
    for (const connection of waiting) connection.hangUp()
  }
}
