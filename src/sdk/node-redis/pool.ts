import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import { NO_NODE } from '../slot-map.ts'
import { Front } from './front.ts'
import type { Tap } from './tap.ts'
import { addressOf, type Pool, type Task } from './types.ts'

/**
 * The pool's commands and the application's own tasks both go to `execute`, and only their text tells them
 * apart: one call of a private method. A task that is not recognised is seen when it has its connection.
 */
const POOLS_OWN =
  /^\(?([\w$]+)\)?\s*=>\s*\1(\.withCommandOptions\([\w$]+\))?\._execute(Command|Script|Multi|Pipeline)\([^()]*\)$/

/** What `createClientPool` gives. */
export class PoolFront extends Front<Pool> {
  override readonly lends = true
  override readonly closesIdle = true
  private address = NO_NODE
  private isUp = (): boolean => true

  isReady(): boolean {
    return this.self.isOpen && !this.self.isClosing && this.isUp()
  }

  nodeOf(): string {
    if (this.address === NO_NODE && this.specimen) this.address = addressOf(this.specimen)
    return this.address
  }

  hook(hooks: Hooks, tap: Tap): () => void {
    const front = this
    let sending = false
    this.isUp = () => tap.connections.mayBeUp
    hooks.add(
      'sendCommand',
      (under) =>
        function (this: Pool, ...args: unknown[]) {
          sending = true
          try {
            return under.sendCommand.apply(this, args)
          } finally {
            sending = false
          }
        },
    )
    hooks.add(
      'execute',
      (under) =>
        function (this: Pool, task: Task) {
          const isOwn = sending || POOLS_OWN.test(String(task))
          sending = false
          const dispatch = (next: Task): Promise<unknown> => under.execute.call(this, next)
          if (front.passing || typeof task !== 'function') return dispatch(task)
          if (isOwn) return tap.task(task, dispatch, {})
          tap.engine.sharing.flush()
          return dispatch(front.unknown(task))
        },
    )
    return () => {
      this.isUp = () => true
    }
  }

  protected dispatch(_key: Key, _readonly: boolean, task: Task): Promise<unknown> {
    return this.self.execute(task)
  }
}
