import { isReplyError } from '../../redis/errors.ts'
import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import { NO_NODE } from '../slot-map.ts'
import { counting, Front } from './front.ts'
import type { Tap } from './tap.ts'
import { addressOf, type Connection, type Sentinel, type Task } from './types.ts'

/** What `createSentinel` gives. */
export class SentinelFront extends Front<Sentinel> {
  override readonly lends = true
  override readonly handsOverLater = true
  override readonly optionsChange: boolean = !this.isModern
  /** Connections that the application has borrowed. Other commands may have to wait for them. */
  private leases = 0

  override get usesReplicas(): boolean {
    return this.self.getReplicaNodes().size > 0
  }

  isReady(): boolean {
    return this.self.isOpen && this.self.isReady === true && this.self.getMasterNode() !== undefined
  }

  nodeOf(): string {
    const { specimen } = this
    return (specimen?.isOpen ? undefined : this.primary()) ?? (specimen ? addressOf(specimen) : NO_NODE)
  }

  override isDrained(key: Key): boolean {
    return this.leases === 0 && this.queuedWrites === 0 && super.isDrained(key)
  }

  override retries(error: Error): boolean {
    return !isReplyError(error)
  }

  hook(hooks: Hooks, tap: Tap): undefined {
    const front = this
    hooks.add(
      '_execute',
      (under) =>
        function (this: Sentinel, readonly: boolean, task: Task) {
          const dispatch = (next: Task): Promise<unknown> => under._execute.call(this, readonly, next)
          if (front.passing) return dispatch(task)
          const send = readonly || front.isModern ? dispatch : (next: Task) => front.queue(next, dispatch)
          return tap.task(task, send, { wantsPrimary: !readonly })
        },
    )
    hooks.add(
      'use',
      (under) =>
        function (this: Sentinel, task: (lease: Sentinel) => unknown) {
          tap.engine.barrier()
          front.leases++
          return under.use
            .call(this, (lease: Sentinel) => task(front.follow(lease)))
            .finally(() => front.leases--)
        },
    )
    hooks.add(
      'acquire',
      (under) =>
        async function (this: Sentinel) {
          tap.engine.barrier()
          const lease = front.follow(await under.acquire.call(this))
          const release = Reflect.get(lease, 'release')
          front.leases++
          return Object.assign(lease, {
            release() {
              const released = release.call(this)
              front.leases--
              return released
            },
          })
        },
    )
  }

  protected dispatch(_key: Key, readonly: boolean, task: Task): Promise<unknown> {
    return this.self._execute(readonly, task)
  }

  protected override leadsToPrimary(connection: Connection): boolean {
    return addressOf(connection) === this.primary()
  }

  /**
   * In node-redis 5, the commands of one turn queue for the primary's connection and hold it one at a time.
   * A command of a later turn joins whichever holds it then, ahead of the rest.
   */
  private queue(write: Task, dispatch: (task: Task) => Promise<unknown>): Promise<unknown> {
    return counting(this, 'queuedWrites', (reached) =>
      dispatch((connection, options) => {
        reached()
        return write(connection, options)
      }),
    )
  }

  private primary(): string | undefined {
    const node = this.self.getMasterNode()
    return node && `${node.host}:${node.port}`
  }

  /** A lease's commands are seen on its connection, which a failover replaces. */
  private follow(lease: Sentinel): Sentinel {
    const { _self: instance } = lease
    const { _execute } = instance
    instance._execute = (readonly, task) => _execute.call(instance, readonly, this.unknown(task))
    return lease
  }
}
