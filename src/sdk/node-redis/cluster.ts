import { type Argument, type Key, toArgument, toKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { Hooks } from '../hooks.ts'
import { followSlots, NO_NODE } from '../slot-map.ts'
import { counting, Front, type Pass } from './front.ts'
import { intentOf, type Several, type Single } from './intents.ts'
import type { Tap } from './tap.ts'
import type { Cluster, ClusterNode, Connection, Options, Parser, Queued, Task, TypeMapping } from './types.ts'

type Execute = (
  key: Argument | undefined,
  readonly: boolean,
  commands: readonly Queued[],
) => Promise<unknown[]>

/** What `createCluster` gives. */
export class ClusterFront extends Front<Cluster> {
  override readonly clustered = true
  override readonly handsOverLater = true

  override get defaults(): Options | undefined {
    return this.self._options.defaults?.commandOptions
  }

  override get knowsDefaults(): boolean {
    return true
  }

  override get usesReplicas(): boolean {
    return this.self._options.useReplicas === true
  }

  override get slots(): unknown {
    const { slots, nodeByAddress } = this.self._slots
    return nodeByAddress.size > 0 ? slots : undefined
  }

  override ownerOf(slot: number): string | undefined {
    return this.self._slots.slots[slot]?.master.address
  }

  isReady(): boolean {
    return this.self.isOpen && (this.self.isReady ?? this.slots !== undefined)
  }

  nodeOf(key: Key): string {
    return this.ownerOf(slotOf(key)) ?? NO_NODE
  }

  override isDrained(key: Key): boolean {
    const connection = this.self._slots.slots[slotOf(key)]?.master.client
    return connection?.isReady === true && !connection.options.commandsQueueMaxLength && super.isDrained(key)
  }

  override modelFor(address: string): Promise<Connection | undefined> {
    const { _slots } = this.self
    const node = _slots.nodeByAddress.get(address)
    return node && !node.client ? _slots.nodeClient(node) : Promise.resolve(node?.client)
  }

  hook(hooks: Hooks, tap: Tap): () => void {
    this.hookCommands(hooks, tap)
    this.hookBatches(hooks, tap)
    return this.followNodes(tap)
  }

  protected dispatch(key: Key, readonly: boolean, task: Task): Promise<unknown> {
    const firstKey = toArgument(key)
    const routing = this.self._executeWithPolicies ? { firstKey } : firstKey
    return this.self._execute(routing, readonly, undefined, task)
  }

  private hookCommands(hooks: Hooks, tap: Tap): void {
    const front = this
    if (!this.self._executeWithPolicies) {
      hooks.add(
        '_execute',
        (under) =>
          function (
            this: Cluster,
            key: Argument | undefined,
            readonly: boolean,
            options: Options,
            task: Task,
          ) {
            const dispatch = (next: Task): Promise<unknown> =>
              under._execute.call(this, key, readonly, options, next)
            return front.passing
              ? dispatch(task)
              : tap.task(task, dispatch, { key, wantsPrimary: !readonly }, options)
          },
      )
      return
    }
    // It may make several tasks of one command, one for each slot or node.
    hooks.add(
      '_executeWithPolicies',
      (under) =>
        function (
          this: Cluster,
          parser: Parser,
          readonly: boolean,
          options: Options,
          make: (part: Parser) => Task,
        ) {
          const route = (pass?: Pass, reached?: () => void): Promise<unknown> =>
            under._executeWithPolicies.call(this, parser, readonly, options, (part: Parser) => {
              reached?.()
              return pass ? front.known(make(part), pass) : make(part)
            })
          const send = readonly
            ? route
            : (pass?: Pass) => counting(front, 'unroutedWrites', (reached) => route(pass, reached))
          const intent = intentOf(make(parser), options) as Single | undefined
          return intent
            ? tap.single(intent, { send, key: parser.firstKey, wantsPrimary: readonly === false })
            : send()
        },
    )
  }

  /** `multi()` gives its builder two functions, which are the only way to see a batch as it is issued. */
  private hookBatches(hooks: Hooks, tap: Tap): void {
    const { isModern } = this
    const through =
      (method: Several['method'], execute: Execute, typeMapping: TypeMapping | undefined): Execute =>
      (key, readonly, commands) =>
        tap.batches.run(
          // node-redis 5 decodes a cluster's batches by the nodes' own mapping.
          { method, commands, rest: [], options: isModern && typeMapping ? { typeMapping } : undefined },
          { key, send: (some) => execute(key, readonly, some) },
        )
    hooks.add('Multi', (under) => {
      return function Multi(
        atomic: Execute,
        pipelined: Execute,
        ...rest: [unknown, TypeMapping | undefined]
      ) {
        const [, mapping] = rest
        const executors = [
          through('_executeMulti', atomic, mapping),
          through('_executePipeline', pipelined, mapping),
        ]
        return Reflect.construct(under.Multi, [...executors, ...rest])
      }
    })
  }

  /** The application can reach each node's connection, and the client changes its slot map without an event. */
  private followNodes(tap: Tap): () => void {
    const front = this
    const { _slots } = this.self
    const slotsChanged = followSlots(tap.engine, tap.link.slotMap)
    const refreshed = (): void => {
      if (tap.engine.closed) return
      for (const { client } of _slots.nodeByAddress.values()) this.saw(client)
      slotsChanged()
    }
    const hooks = new Hooks(_slots, false)
    hooks.add(
      'nodeClient',
      (under) =>
        function (this: unknown, node: ClusterNode) {
          const connection = under.nodeClient.call(this, node)
          front.saw(node.client)
          return connection
        },
    )
    for (const name of ['connect', 'rediscover'] as const) {
      hooks.add(
        name,
        (under) =>
          function (this: unknown, ...args: unknown[]) {
            return under[name].apply(this, args).finally(refreshed)
          },
      )
    }
    refreshed()
    return () => hooks.restore()
  }

  override addressOf(connection: Connection): string {
    for (const { address, client } of this.self._slots.nodeByAddress.values()) {
      if (client?._self === connection) return address
    }
    return NO_NODE
  }
}

/** node-redis 6 splits such a read by slot, and so it is not one command. */
export function spansSlots(keys: readonly Argument[]): boolean {
  return keys.length > 1 && new Set(keys.map((key) => slotOf(toKey(key)))).size > 1
}
