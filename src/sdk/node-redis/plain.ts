import type { Key } from '../../redis/key.ts'
import type { Hooks } from '../hooks.ts'
import { Front } from './front.ts'
import { single } from './intents.ts'
import type { Tap } from './tap.ts'
import { addressOf, type Connection, type Task } from './types.ts'

/** These reach the connection's queue by ways of their own, and change what a later read may do. */
const MODES = [
  'SUBSCRIBE',
  'subscribe',
  'PSUBSCRIBE',
  'pSubscribe',
  'SSUBSCRIBE',
  'sSubscribe',
  'MONITOR',
  'monitor',
]

/** What `createClient` gives. */
export class PlainFront extends Front<Connection> {
  private readonly address: string
  /** Over RESP2 a subscriber can no longer read. */
  private readonly subscribingEndsReads: boolean

  constructor(self: Connection) {
    super(self)
    this.specimen = self
    this.address = addressOf(self)
    this.subscribingEndsReads = (Reflect.get(self.options, 'RESP') ?? (this.isModern ? 3 : 2)) === 2
  }

  isReady(): boolean {
    const { self } = this
    return self.isReady === true && self.isOpen && !(this.subscribingEndsReads && self.isPubSubActive)
  }

  nodeOf(): string {
    return this.address
  }

  override modelFor(): Promise<Connection> {
    return Promise.resolve(this.self)
  }

  hook(hooks: Hooks, tap: Tap): undefined {
    const { engine } = tap
    tap.connections.hook(this.self, hooks)
    if (this.self.isWatching) engine.session.opening('watch', [''])
    for (const name of MODES) {
      hooks.before(name, () => {
        engine.barrier()
        if (this.subscribingEndsReads) engine.invalidated(null)
      })
    }
    hooks.add(
      'reset',
      (under) =>
        function (this: Connection) {
          return tap.single(single(['RESET'], undefined), { send: () => under.reset.call(this) })
        },
    )
  }

  protected dispatch(_key: Key, _readonly: boolean, task: Task): Promise<unknown> {
    return task(this.self)
  }
}
