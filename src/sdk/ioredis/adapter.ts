import type { Adapter } from '../adapter.ts'
import { Hooks } from '../hooks.ts'
import { CommandTap } from './commands.ts'
import { followConnection } from './connection.ts'
import { IoredisLink } from './link.ts'
import { hookPipelines } from './pipelines.ts'
import { hookReads } from './reads.ts'
import { hookTransactions } from './transactions.ts'
import { type Client, commandClassOf, isIoredis } from './types.ts'

export function ioredisAdapter(client: Client): Adapter {
  const link = new IoredisLink(client, true)
  return {
    link,
    identity: client,
    peers: 'from the same copy of ioredis',
    prefixed: (name) => link.prefixed(name),
    // Commands that one copy of ioredis built are handed to the other client as they are.
    linkTo: (other) =>
      isIoredis(other) && other !== client && commandClassOf(other) === link.Command
        ? new IoredisLink(other, false)
        : undefined,
    install(engine, clientEnded) {
      const hooks = new Hooks(client, true)
      const tap = new CommandTap(client, engine, link)
      tap.hookClient(hooks)
      hookReads(client, hooks, engine, link)
      hookPipelines(client, hooks, engine, link, tap)
      hookTransactions(hooks, engine, tap)
      const unfollow = followConnection(client, hooks, engine, link, tap, clientEnded)
      return () => {
        tap.coalescer.release()
        unfollow()
        hooks.restore()
      }
    },
  }
}
