import { noop } from '../../base/noop.ts'
import type { Argument, Key } from '../../redis/key.ts'
import type { Link, SideConnection } from '../link.ts'

/**
 * Asks Redis while the application's connection is inside MULTI, where a question would join the transaction.
 * It keeps one connection to a node, and only while a question to it is unanswered.
 */
export class Aside {
  private readonly link: Link
  private readonly open = new Map<string, { connection: SideConnection; questions: number }>()

  constructor(link: Link) {
    this.link = link
  }

  async ask(key: Key, name: string, args: readonly Argument[]): Promise<unknown> {
    const node = this.link.nodeOf(key)
    const side = this.open.get(node) ?? {
      connection: this.link.open(node, { message: noop, closed: noop }),
      questions: 0,
    }
    this.open.set(node, side)
    side.questions++
    try {
      return await side.connection.call(name, ...args)
    } finally {
      if (--side.questions === 0) {
        this.open.delete(node)
        side.connection.close()
      }
    }
  }
}
