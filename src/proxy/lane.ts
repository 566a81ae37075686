import type { Random } from '../base/random.ts'
import { Engine, type Settled } from '../engine/engine.ts'
import type { Emit } from '../engine/events.ts'
import type { Form } from '../engine/link.ts'
import type { Answer, Permit } from '../engine/overload/call.ts'
import type { Policy } from '../policy/policy.ts'
import type { CommandSpec } from '../redis/commands.ts'
import { type Argument, toKey } from '../redis/key.ts'
import type { Request } from '../redis/resp/request-parser.ts'
import { array, bulk, command, integer, isError, type Raw, type Wire } from '../redis/resp/wire.ts'
import { SplitTranslator } from '../structures/translate/translator.ts'
import { Callers } from './callers.ts'
import { Slot } from './client.ts'
import { type Entry, keyOf } from './commands/table.ts'
import { isNil, Rebuilds } from './rebuilds.ts'
import type { Identity, Receiver } from './upstream/connection.ts'
import { FORMS } from './upstream/forms.ts'
import { errorReply, outcomeOf, ProxyLink } from './upstream/link.ts'
import { Router, type Upstream } from './upstream/router.ts'

export interface Issued {
  spec: CommandSpec
  args: readonly Argument[]
}

export interface LaneHost extends Upstream {
  policy: Policy
  random: Random
  emit: Emit
  /** Has every other lane and worker drop what these commands may have changed, and then calls `done`. */
  written(by: Lane, commands: readonly Issued[], done: () => void): void
}

const joined = (value: unknown): Wire => (typeof value === 'string' ? value : array(value as Wire[]))

function encode({ raw, strings }: Answer, protocol: 2 | 3): Wire {
  const frameOf = (item: Raw): Wire => {
    if (item === null) return protocol === 3 ? '_\r\n' : '$-1\r\n'
    if (typeof item === 'number') return integer(item)
    if (Array.isArray(item)) return array(item.map(frameOf))
    if (strings === 'status') return `+${item}\r\n`
    return strings === 'double' && protocol === 3 ? `,${item}\r\n` : bulk(item as Buffer)
  }
  return frameOf(raw)
}

/** The clients with one login, db and protocol. They share connections and an engine, and nothing with others. */
export class Lane {
  readonly identity: Identity
  readonly engine: Engine
  readonly router: Router
  readonly callers: Callers = new Callers()
  clients = 0
  idleSince = 0
  private readonly host: LaneHost
  private readonly rebuilds: Rebuilds
  private readonly forms: Map<string, Form>

  constructor(host: LaneHost, identity: Identity) {
    this.host = host
    this.identity = identity
    this.forms = FORMS[identity.protocol]
    this.router = new Router(host, identity, { blocks: false, lost: (_, node) => this.lost(node) })
    this.rebuilds = new Rebuilds(this.router)
    const link = new ProxyLink(host, identity, this.router)
    this.engine = new Engine({
      link,
      policy: host.policy,
      clock: host.clock,
      random: host.random,
      emit: host.emit,
    })
    this.engine.gate.translator = new SplitTranslator(this.engine)
  }

  /** The ACL user. */
  get user(): string {
    return this.identity.login.length === 2 ? String(this.identity.login[0]) : 'default'
  }

  /** The reply from memory, if it is there. `now` is any time after the command arrived. */
  recall({ spec }: Entry, args: readonly Argument[], now: number): Wire | undefined {
    const { engine } = this
    if (!engine.policy.caches || !engine.reader.enabled) return undefined
    const form = this.formOf(spec, args)
    const hit = form && engine.reader.recall(form, args, now)
    const reply = hit && joined(hit.value)
    return engine.policy.rebuilds && reply !== undefined && isNil(reply) ? undefined : reply
  }

  /** Takes a command through the engine, to a shared connection or to one of a client's `own`. */
  run(entry: Entry, request: Request, receiver: Receiver, own?: Router): void {
    const mayWait = this.engine.policy.rebuilds && entry.name === 'get' && !own && receiver instanceof Slot
    if (!mayWait) this.offer(entry, request, receiver, own)
    else
      this.offer(entry, request, { receive: (frame) => this.holdIfMissed(entry, request, receiver, frame) })
  }

  /** Only a client's latest command can wait: read again, an earlier one would see the writes after it. */
  private holdIfMissed(entry: Entry, request: Request, slot: Slot, frame: Wire): void {
    const hot =
      isNil(frame) && !slot.next ? this.engine.hotKeys.get(toKey(request.args[0] as Argument)) : undefined
    const ms = hot?.rule?.observe ? undefined : hot?.rule?.rebuild
    if (!hot || ms === undefined || !this.engine.reader.enabled) {
      slot.receive(frame)
      return
    }
    const readAgain = (): Promise<Wire> =>
      new Promise((receive) => {
        // The SET may have come through another proxy, whose invalidation is still on its way.
        this.engine.invalidated(hot.key)
        this.offer(entry, request, { receive })
      })
    slot.client.replyAlone(
      this.rebuilds.wait(hot.key, ms, slot.client).then((waited) => (waited ? readAgain() : frame)),
      slot,
    )
  }

  private offer(entry: Entry, request: Request, receiver: Receiver, own?: Router): void {
    const { reader, gate } = this.engine
    const { args } = request
    const form =
      !own && (reader.seesAll || this.engine.hotKeys.size > 0) ? this.formOf(entry.spec, args) : undefined
    const answer = form && reader.offer(form, args)
    if (answer) {
      answer.then(
        (value) => receiver.receive(joined(value)),
        (error) => receiver.receive(errorReply(error)),
      )
      return
    }
    const call = gate.active && gate.callFor(entry.spec, args)
    if (!call) {
      this.send(entry, request, receiver, own, undefined)
      return
    }
    gate.submit([call], 'single', ([verdict]) => {
      if (verdict instanceof Error) return receiver.receive(errorReply(verdict))
      if (verdict?.answer) {
        const settling = this.settling([call], receiver, verdict, undefined)
        return verdict.answer().then(
          (answer) => settling.receive(encode(answer, this.identity.protocol)),
          (error) => settling.receive(errorReply(error)),
        )
      }
      const sent = gate.unlinks(call) ? { ...request, frame: command('UNLINK', args) } : request
      this.send(entry, sent, receiver, own, verdict)
    })
  }

  /** Tells the engine of commands that are about to be sent. The result takes their one reply. */
  announce(commands: readonly Issued[], receiver: Receiver, permit?: Permit): Receiver {
    this.engine.sharing.flush()
    const settled = commands.map(({ spec, args }) => this.engine.issued(spec, args))
    return this.settling(commands, receiver, permit, () => {
      for (const each of settled) each?.(false)
    })
  }

  close(): void {
    this.engine.close()
    this.router.close()
  }

  private send(
    entry: Entry,
    { args, frame }: Request,
    receiver: Receiver,
    own: Router | undefined,
    permit: Permit | undefined,
  ): void {
    const { engine } = this
    const { spec } = entry
    engine.sharing.flush()
    const settled = engine.issued(spec, args)
    const watched = settled !== undefined || permit?.done !== undefined
    const key = engine.link.clustered ? keyOf(entry, args) : undefined
    ;(own ?? this.router).send(
      key,
      frame,
      watched ? this.settling([{ spec, args }], receiver, permit, settled) : receiver,
    )
  }

  private settling(
    commands: readonly Issued[],
    receiver: Receiver,
    permit: Permit | undefined,
    settled: Settled | undefined,
  ): Receiver {
    return {
      receive: (frame) => {
        const raw = outcomeOf(frame)
        settled?.(!isError(frame), raw)
        permit?.done?.(raw instanceof Error ? raw : undefined)
        this.host.written(this, commands, () => receiver.receive(frame))
      },
    }
  }

  private formOf(spec: CommandSpec, args: readonly Argument[]): Form | undefined {
    // The reply of a rank WITHSCORE cannot be rebuilt from its value alone.
    if (!spec.read || (args.length > 2 && spec.name.endsWith('rank'))) return undefined
    return this.engine.gate.translates(spec, args) ? undefined : this.forms.get(spec.name)
  }

  /** Always by node: the engine would otherwise forget the writes that are still under way. */
  private lost(node: string | undefined): void {
    for (const each of node === undefined ? this.router.map.nodes : [node]) this.engine.disconnected(each)
  }
}
