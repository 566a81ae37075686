import { type Argument, type Key, toArgument } from '../../redis/key.ts'
import type { Script } from '../../redis/script.ts'
import type { Engine } from '../engine.ts'
import { type Link, OVERTAKEN, request } from '../link.ts'

/** The servers that hold copies: the application's own, or a dedicated Redis. */
export class Site {
  readonly link: Link
  readonly dedicated: boolean
  private readonly engine: Engine

  constructor(engine: Engine, link: Link) {
    this.engine = engine
    this.link = link
    this.dedicated = link !== engine.link
  }

  /** Inside the application's MULTI, a command would become part of its transaction. */
  get isOpen(): boolean {
    const { reader, session } = this.engine
    return reader.enabled && this.link.isReady() && (this.dedicated || !session.inMulti)
  }

  /** Goes to a primary, where a copy is as soon as it has been filled. */
  call(name: string, key: Key, ...rest: Argument[]): Promise<unknown> {
    if (!this.isOpen) return Promise.reject(OVERTAKEN)
    return request(this.link, 'ordered', key, name, [toArgument(key), ...rest])
  }

  /** Unlike the application's scripts, these are in no order with other commands, so a retry may come late. */
  run(script: Script, key: Key, args: readonly Argument[]): Promise<unknown> {
    const send = (name: string, body: string): Promise<unknown> =>
      this.isOpen
        ? request(this.link, 'ahead', key, name, [body, '1', toArgument(key), ...args])
        : Promise.reject(OVERTAKEN)
    return send('evalsha', script.sha).catch((error: Error) =>
      error.message.startsWith('NOSCRIPT') ? send('eval', script.lua) : Promise.reject(error),
    )
  }
}
