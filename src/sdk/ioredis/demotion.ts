import { noop } from '../../base/noop.ts'
import { dropTraced } from './settle.ts'
import type { Client, Command, CommandClass } from './types.ts'

/**
 * Keeps what waited for a primary from being answered by it as a replica. When a node is demoted while ioredis
 * connects to it, the client's READONLY overtakes the waiting reads, and a restarted node answers them from its old
 * dump. Sent between READWRITE and READONLY, they are redirected to the new primary.
 */
export class DemotionGuard {
  private readonly waited = new WeakSet<Command>()
  private readonly OwnCommand: CommandClass
  private guarding = false

  constructor(OwnCommand: CommandClass) {
    this.OwnCommand = OwnCommand
  }

  /** Called before each command is given to the node, and again when it leaves the offline queue. */
  before(node: Client, command: Command): void {
    const { readOnly } = node.options
    if (node.status !== 'ready') {
      if (!readOnly) this.waited.add(command)
    } else if (this.waited.delete(command) && readOnly && !this.guarding) {
      this.guarding = true
      this.send(node, 'readwrite')
      // The whole offline queue is written before this runs.
      queueMicrotask(() => {
        this.guarding = false
        if (node.options.readOnly) this.send(node, 'readonly')
      })
    }
  }

  private send(node: Client, name: string): void {
    const command = new this.OwnCommand(name, [], { replyEncoding: null })
    command.promise.catch(noop)
    dropTraced(command, node.sendCommand(command))
  }
}
