import type { Engine } from '../../engine/engine.ts'
import { Hooks } from '../hooks.ts'
import { followSlots } from '../slot-map.ts'
import type { CommandTap } from './commands.ts'
import type { IoredisLink } from './link.ts'
import { addressOf, type Client, type Cluster, isCluster } from './types.ts'

type Undo = () => void

/** Keeps the engine in step with the client's connections. `ended` is called when the client closes for good. */
export function followConnection(
  client: Client,
  hooks: Hooks,
  engine: Engine,
  link: IoredisLink,
  tap: CommandTap,
  ended: () => void,
): Undo {
  for (const name of ['quit', 'disconnect'] as const) {
    hooks.add(
      name,
      (under) =>
        function (this: Client, ...args: unknown[]) {
          // QUIT on one connection waits its turn at the gate. Anything else would leave the waiting calls unsent.
          if (name === 'disconnect' || link.clustered) engine.gate.abort()
          engine.barrier()
          engine.invalidated(null)
          link.closing = true
          return under[name].apply(this, args)
        },
    )
  }
  if (client.condition?.watching) engine.session.opening('watch', [''])
  const undo = [
    listen(client, 'close', () => engine.disconnected()),
    listen(client, 'end', ended),
    listen(client, 'ready', () => {
      link.closing = false
    }),
    ...(isCluster(client) ? followCluster(client, engine, link, tap) : []),
  ]
  return () => {
    for (const step of undo) step()
  }
}

function followCluster(cluster: Cluster, engine: Engine, link: IoredisLink, tap: CommandTap): Undo[] {
  const nodes = new Map<Client, Undo[]>()
  const release = (node: Client): void => {
    for (const step of nodes.get(node) ?? []) step()
    nodes.delete(node)
  }
  const adopt = (node: Client): void => {
    const hooks = new Hooks(node, false)
    tap.hookNode(hooks)
    // The client retries a dead node many times a second. Those attempts must not keep emptying the cache.
    let connected = node.status === 'ready'
    nodes.set(node, [
      () => hooks.restore(),
      listen(node, 'ready', () => {
        connected = true
      }),
      listen(node, 'close', () => {
        if (connected) engine.disconnected(addressOf(node))
        connected = false
      }),
    ])
  }
  cluster.nodes().forEach(adopt)

  const refreshed = followSlots(engine, link.slotMap)
  return [
    listen(cluster, '+node', adopt),
    listen(cluster, '-node', release),
    listen(cluster, 'refresh', refreshed),
    () => [...nodes.keys()].forEach(release),
  ]
}

function listen(client: Client, event: string, listener: (node: Client) => void): Undo {
  client.on(event, listener)
  return () => client.off(event, listener)
}
