import type { Key } from '../../redis/key.ts'
import type { Request } from '../../redis/resp/request-parser.ts'
import { command, failure, isError, OK, type Wire } from '../../redis/resp/wire.ts'
import { slotOf } from '../../redis/slots.ts'
import type { Issued, Lane } from '../lane.ts'
import { REQUEST } from '../limits.ts'
import type { Session } from '../session.ts'
import type { Connection, Receiver } from '../upstream/connection.ts'
import { errorReply } from '../upstream/link.ts'
import { IGNORE, isRedirected, MOVING } from '../upstream/router.ts'
import { type Entry, refusal, routingKeys, wrongArity } from './table.ts'

const [MULTI, DISCARD] = [command('MULTI', []), command('DISCARD', [])]
const QUEUED = '+QUEUED\r\n'
const ABORTED = failure('EXECABORT Transaction discarded because of previous errors.')
const CROSS_SLOT = failure(
  'CROSSSLOT The keys of a transaction must be in one slot; give them the same {tag}',
)
const TOO_LARGE = failure(`ERR A transaction has at most ${REQUEST.bytes} bytes through the proxy`)
const ON_ONE_NODE = /^(flushall|flushdb|keys|scan|dbsize|randomkey|script|function)$/

/** The refusal of a WATCH on a split key, whose members change in buckets that it would not see. */
function unwatchable({ engine: { gate } }: Lane, { spec, args }: Issued): Promise<Wire | undefined> {
  return new Promise((resolve) =>
    gate.submit([gate.describe(spec, args)], 'single', ([verdict]) => {
      if (verdict instanceof Error) return resolve(errorReply(verdict))
      verdict?.done?.(undefined)
      resolve(undefined)
    }),
  )
}

/**
 * WATCH and MULTI, on one of the client's own connections. On a cluster the first key decides which, so MULTI
 * and the commands before that key are held back.
 *
 * A command is sent into a transaction only after the server has accepted MULTI. Were that refused, by an ACL
 * for one, the commands would run one by one.
 */
export class Transaction {
  isQueueing = false
  private readonly session: Session
  private watching = false
  private connection: Connection | undefined
  private slot: number | undefined
  /** The server has accepted MULTI. */
  private begun = false
  private heldBack: Wire[] = []
  private queued: Issued[] = []
  private bytes = 0
  private spoiled = false

  constructor(session: Session) {
    this.session = session
  }

  get isOpen(): boolean {
    return this.isQueueing || this.watching
  }

  run(lane: Lane, entry: Entry, request: Request): void {
    const { client } = this.session
    const { name } = entry
    if (entry.way === 'transaction' && (name === 'watch') !== request.args.length > 0)
      client.reply(this.spoil(wrongArity(name)))
    else if (this.isQueueing && (name === 'multi' || name === 'watch'))
      client.replyAlone(this.nest(name, request))
    else if (name === 'multi') client.replyAlone(this.multi(lane))
    else if (name === 'exec' || name === 'discard') client.replyAlone(this.end(lane, name, request))
    else if (name === 'watch') client.replyAlone(this.watch(lane, entry, request))
    else if (this.isQueueing) this.queue(lane, entry, request)
    else client.replyAlone(this.unwatch(request))
  }

  /** An error while queueing makes EXEC fail, as in Redis. */
  spoil(error: Wire): Wire {
    this.spoiled ||= this.isQueueing
    return error
  }

  /** With the connection its WATCH is gone, so the client loses its own too, as it would without a proxy. */
  lost(connection: Connection | undefined): void {
    if (connection && connection === this.connection) this.session.client.finish('quitting')
  }

  forget(): void {
    this.isQueueing = this.watching = this.begun = this.spoiled = false
    this.connection = this.slot = undefined
    this.heldBack = []
    this.queued = []
    this.bytes = 0
  }

  /** Every server refuses these inside MULTI, but only some then abort the transaction, so the server decides. */
  private async nest(name: 'multi' | 'watch', { frame }: Request): Promise<Wire> {
    if (this.begun) return this.unredirected(await this.pin(undefined).ask(frame))
    if (!this.heldBack.includes(MULTI)) this.heldBack.push(MULTI)
    return failure(
      name === 'multi' ? 'ERR MULTI calls can not be nested' : 'ERR WATCH inside MULTI is not allowed',
    )
  }

  private async multi(lane: Lane): Promise<Wire> {
    const reply = lane.engine.link.clustered && !this.connection ? OK : await this.begin(undefined)
    this.isQueueing = !isError(reply)
    if (!this.isOpen) this.forget()
    return reply
  }

  private async begin(key: Key | undefined): Promise<Wire> {
    const connection = this.pin(key)
    const reply = await connection.ask(MULTI)
    this.begun = !isError(reply)
    if (this.begun) for (const frame of this.heldBack.splice(0)) connection.send(frame, IGNORE)
    return reply
  }

  private async watch(lane: Lane, entry: Entry, { args, frame }: Request): Promise<Wire> {
    const keys = routingKeys(entry, args)
    const split =
      keys.some((key) => lane.engine.policy.isSplit(key)) &&
      (await unwatchable(lane, { spec: entry.spec, args }))
    if (split) return split
    // The client may have left meanwhile, and nothing would close a new connection.
    if (this.session.client.isClosed) return OK
    const reply = this.fits(lane, keys) ? this.unredirected(await this.pin(keys[0]).ask(frame)) : CROSS_SLOT
    this.watching ||= !isError(reply)
    if (!this.watching) this.forget()
    return reply
  }

  private async unwatch({ frame }: Request): Promise<Wire> {
    const reply = (await this.connection?.ask(frame)) ?? OK
    if (!isError(reply)) this.forget()
    return reply
  }

  private queue(lane: Lane, entry: Entry, { args, frame }: Request): void {
    const { client } = this.session
    const keys = routingKeys(entry, args)
    const misplaced = entry.way === 'local' || entry.way === 'subscription'
    this.bytes += frame.length
    if (misplaced || (lane.engine.link.clustered && ON_ONE_NODE.test(entry.name)))
      client.reply(
        this.spoil(refusal(entry.name, 'send it before or after the transaction', ' inside MULTI')),
      )
    else if (this.bytes > REQUEST.bytes) client.reply(this.spoil(TOO_LARGE))
    else if (!this.fits(lane, keys)) client.reply(this.spoil(CROSS_SLOT))
    else {
      if (entry.way !== 'transaction') this.queued.push({ spec: entry.spec, args })
      if (this.begun) {
        const slot = client.expect()
        this.pin(undefined).send(frame, { receive: (reply) => slot.receive(this.unredirected(reply)) })
      } else if (keys.length > 0) client.replyAlone(this.beginWith(keys[0], frame))
      else {
        this.heldBack.push(frame)
        client.reply(QUEUED)
      }
    }
  }

  private async beginWith(key: Key | undefined, frame: Wire): Promise<Wire> {
    const begun = await this.begin(key)
    return this.begun ? this.unredirected(await this.pin(key).ask(frame)) : this.spoil(begun)
  }

  private async end(lane: Lane, name: 'exec' | 'discard', { frame }: Request): Promise<Wire> {
    if (!this.isQueueing) return failure(`ERR ${name.toUpperCase()} without MULTI`)
    const begun = this.begun ? OK : await this.begin(undefined)
    const connection = this.pin(undefined)
    const discard = async (reply: Wire): Promise<Wire> => {
      // A connection that is still inside MULTI must serve nothing else.
      if (isError(await connection.ask(DISCARD))) connection.close()
      return reply
    }
    const { queued, spoiled } = this
    this.forget()
    if (name === 'discard' || spoiled || isError(begun)) return discard(name === 'discard' ? OK : ABORTED)
    const { gate } = lane.engine
    const reply = await new Promise<Wire>((receive) => {
      const exec = (receiver: Receiver): void => connection.send(frame, receiver)
      const concerned = gate.active ? queued.map(({ spec, args }) => gate.callFor(spec, args)) : []
      if (!concerned.some(Boolean)) return exec(lane.announce(queued, { receive }))
      const calls = queued.map(({ spec, args }, at) => concerned[at] ?? gate.describe(spec, args))
      gate.submit(calls, 'transaction', ([verdict]) => {
        if (verdict instanceof Error) void discard(errorReply(verdict)).then(receive)
        else exec(lane.announce(queued, { receive }, verdict))
      })
    })
    return this.unredirected(reply)
  }

  private pin(key: Key | undefined): Connection {
    const { own } = this.session
    this.connection ??= own.connectionTo(own.map.nodeOf(key))
    // It failed a moment ago, so its end will not be reported again.
    if (this.connection.ended !== undefined) this.lost(this.connection)
    return this.connection
  }

  private fits(lane: Lane, keys: readonly Key[]): boolean {
    if (!lane.engine.link.clustered || keys.length === 0) return true
    this.slot ??= slotOf(keys[0] as Key)
    return keys.every((key) => slotOf(key) === this.slot)
  }

  /** A cluster client would follow the redirection, past the proxy. */
  private unredirected(reply: Wire): Wire {
    if (!isRedirected(reply)) return reply
    this.session.host.lanes.topology.hurry()
    return MOVING
  }
}
