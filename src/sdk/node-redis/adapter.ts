import { noop } from '../../base/noop.ts'
import { type Adapter, withPrefix } from '../adapter.ts'
import { Hooks } from '../hooks.ts'
import { ClusterFront } from './cluster.ts'
import type { Front } from './front.ts'
import { intentOfMethod } from './intents.ts'
import { NodeRedisLink } from './link.ts'
import { PlainFront } from './plain.ts'
import { PoolFront } from './pool.ts'
import { hookReads } from './reads.ts'
import { SentinelFront } from './sentinel.ts'
import { Tap } from './tap.ts'
import type { Client, Cluster, Connection, Pool, Sentinel } from './types.ts'

const GRACEFUL_ENDS = ['close', 'QUIT', 'quit']
const ENDS = [...GRACEFUL_ENDS, 'destroy', 'disconnect']

/** Undefined for anything but a node-redis client, pool, cluster or Sentinel client that can be hooked. */
export function nodeRedisAdapter(client: unknown): Adapter | undefined {
  const front = frontOf(client)
  if (!front) return undefined
  const link = new NodeRedisLink(front)
  return {
    link,
    identity: front.self,
    peers: 'of the same major version of node-redis, with the same RESP',
    prefixed: (name) => withPrefix(front.self._keyPrefix, name),
    linkTo(other) {
      const theirs = frontOf(other)
      if (!theirs || theirs.self === front.self || theirs.isModern !== front.isModern) return undefined
      // One client's reply transforms are applied to the other's replies.
      const dedicated = new NodeRedisLink(theirs)
      return dedicated.forms.manner.resp3 === link.forms.manner.resp3 ? dedicated : undefined
    },
    install(engine, clientEnded) {
      const hooks = new Hooks(front.self, true)
      const tap = new Tap(engine, link)
      front.onConnection = (connection) => tap.connections.adopt(connection)
      hookReads(hooks, tap)
      const unhook = front.hook(hooks, tap)
      hookEnds(hooks, tap, clientEnded)
      if (!front.knowsDefaults && front.self.isOpen) front.modelFor('').catch(noop)
      return () => {
        front.onConnection = undefined
        unhook?.()
        tap.connections.restore()
        hooks.restore()
      }
    },
  }
}

function frontOf(client: unknown): Front | undefined {
  const self = (client as Partial<Client> | null | undefined)?._self
  // A client that stands for several databases forwards to instances that it does not inherit from.
  if (
    typeof self?.GET !== 'function' ||
    (self !== client && !Object.prototype.isPrototypeOf.call(self, client as object))
  )
    return undefined
  const has = (name: string): boolean => typeof Reflect.get(self, name) === 'function'
  if (!has('BITCOUNT') || !intentOfMethod(Reflect.get(self, 'BITCOUNT'), [''])?.parser) return undefined
  if (has('_executeCommand')) return new PlainFront(self as Connection)
  if (has('_execute') && '_slots' in self) return new ClusterFront(self as Cluster)
  if (has('_execute') && has('getMasterNode')) return new SentinelFront(self as Sentinel)
  return has('execute') && Reflect.has(self, 'idleClients') ? new PoolFront(self as Pool) : undefined
}

/** The sink closes first, so that what it still holds reaches the client while that takes commands. */
function hookEnds(hooks: Hooks, { engine, front, link }: Tap, ended: () => void): void {
  for (const name of ENDS.filter((each) => each in front.self)) {
    hooks.add(
      name,
      (under) =>
        function (this: Client, ...args: unknown[]) {
          const end = Reflect.get(under, name).bind(this, ...args)
          // A pool destroys itself when it cannot connect, and the application may try again.
          if (!front.self.isOpen || (front.closesIdle && !front.specimen && name === 'destroy')) return end()
          const gathering = engine.sharing.isGathering
          ended()
          if (!gathering || !front.handsOverLater || !GRACEFUL_ENDS.includes(name)) return end()
          return link.lastReply.then(end, end)
        },
    )
  }
}
