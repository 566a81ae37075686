import { toKey } from '../redis/key.ts'
import type { Request } from '../redis/resp/request-parser.ts'
import type { Wire } from '../redis/resp/wire.ts'
import type { Client, Dispatcher } from './client.ts'
import { runAcrossNodes } from './commands/across-nodes.ts'
import { runInfo } from './commands/info.ts'
import { runLocal, takesNoLogin } from './commands/local.ts'
import { Subscriptions } from './commands/subscriptions.ts'
import { type Entry, entryFor, mayWait, refusal, subcommandOf } from './commands/table.ts'
import { Transaction } from './commands/transaction.ts'
import { Wait } from './commands/wait.ts'
import type { Lane } from './lane.ts'
import type { Lanes, Verdict } from './lanes.ts'
import { SHARED_REQUEST_BYTES } from './limits.ts'
import type { Identity } from './upstream/connection.ts'
import { Router } from './upstream/router.ts'

/** One command in this many, on average, is counted for its client. */
const CALLER_SAMPLE = 64

export interface SessionHost {
  lanes: Lanes
  /** The `host:port` that cluster clients are told, if not the one that they connected to. */
  announce: string | undefined
  /** The report on the keys of one ACL user, as JSON. */
  hotKeys(user: string): Promise<string>
}

/**
 * What Redis would remember about one connection, and where each of its commands goes. Commands can be under
 * way on the shared connections or on the client's own, but never on both, so they keep their order.
 */
export class Session implements Dispatcher {
  readonly host: SessionHost
  readonly client: Client
  readonly id: number
  readonly transaction: Transaction = new Transaction(this)
  readonly subscriptions: Subscriptions = new Subscriptions(this)
  identity: Identity
  /** Set once the server has accepted `identity`. */
  lane: Lane | undefined
  name = ''
  private router: Router | undefined
  private denial: Wire | undefined
  private onOwn = false
  private wait: Wait | undefined
  private untilSample = 1

  constructor(host: SessionHost, client: Client, id: number) {
    this.host = host
    this.client = client
    this.id = id
    this.identity = this.firstIdentity
    // Before any command is read, since one that needs no login may be larger than one that does.
    client.replyAlone(this.become(this.identity).then(() => ''))
  }

  get firstIdentity(): Identity {
    return { login: [], db: String(this.host.lanes.topology.settings.db), protocol: 2 }
  }

  get authenticated(): boolean {
    return this.lane !== undefined
  }

  get inTransaction(): boolean {
    return this.transaction.isOpen
  }

  /** Connections that no other client uses. Each is made when it is first needed. */
  get own(): Router {
    this.router ??= new Router(this.host.lanes, this.identity, {
      blocks: true,
      lost: (connection) => this.transaction.lost(connection),
    })
    return this.router
  }

  dispatch(request: Request, now: number): boolean {
    const entry = entryFor(request.name)
    const { client, lane, transaction } = this
    const plain = lane && !transaction.isOpen && !this.subscriptions.takesAll
    if (
      plain &&
      entry.way === 'shared' &&
      entry.name !== 'script' &&
      request.frame.length <= SHARED_REQUEST_BYTES
    ) {
      if (this.onOwn && client.pending > 0) return false
      this.onOwn = false
      if (--this.untilSample === 0) this.sample(lane, request)
      const hit = lane.recall(entry, request.args, now)
      if (hit !== undefined) client.reply(hit)
      else if (lane.engine.link.clustered) return runAcrossNodes(this, lane, entry, request, false)
      else if (entry.name === 'info' && this.host.announce) return runInfo(this, lane, request)
      else lane.run(entry, request, client.expect())
      return true
    }
    // Only the commands that a transaction queues go on the client's own connection without waiting.
    if (client.pending > 0 && !(this.onOwn && transaction.isQueueing && entry.way === 'shared')) return false
    this.onOwn = true
    if (lane) this.dispatchAlone(lane, entry, request)
    else if (takesNoLogin(entry)) runLocal(this, entry, request)
    else return this.refuseOrRetry()
    return true
  }

  /** Changes login, db or protocol if the server accepts the result. Otherwise nothing changes. */
  async become(identity: Identity): Promise<Verdict> {
    const { lanes } = this.host
    const verdict = await lanes.verify(identity)
    if (verdict.refusal || this.client.isClosed) return verdict
    const lane = lanes.join(identity)
    if (typeof lane === 'string') return { ...verdict, refusal: lane }
    if (lane === this.lane) lanes.leave(lane)
    else this.close()
    this.lane = lane
    this.identity = identity
    return verdict
  }

  stopWaiting(departed: boolean): void {
    this.wait?.stop(departed)
  }

  close(): void {
    if (this.lane) this.host.lanes.leave(this.lane)
    this.transaction.forget()
    this.subscriptions.close()
    this.router?.close()
    this.lane = this.router = undefined
  }

  private dispatchAlone(lane: Lane, entry: Entry, request: Request): void {
    const { client, transaction, subscriptions } = this
    const debugs = entry.name === 'script' && subcommandOf(request.args) === 'debug'
    const reason = debugs ? 'debug scripts on Redis itself' : entry.reason
    if (entry.name === 'quit' || entry.name === 'reset') runLocal(this, entry, request)
    else if (reason) client.reply(transaction.spoil(refusal(entry.name, reason)))
    else if (transaction.isQueueing) transaction.run(lane, entry, request)
    else if (entry.way === 'subscription' || subscriptions.takesAll)
      client.replyAlone(subscriptions.run(entry, request))
    else if (entry.way === 'transaction') transaction.run(lane, entry, request)
    else if (entry.way === 'local') runLocal(this, entry, request)
    else this.runOwn(lane, entry, request)
  }

  /** Later commands wait for its reply, as they do on a blocked connection to Redis. */
  runOwn(lane: Lane, entry: Entry, request: Request): void {
    if (lane.engine.link.clustered) runAcrossNodes(this, lane, entry, request, true)
    else this.sendOwn(lane, entry, request)
  }

  sendOwn(lane: Lane, entry: Entry, request: Request): void {
    const wait = mayWait(entry, request.args) ? new Wait(this.client, this.own, entry) : undefined
    this.wait = wait
    const reply = new Promise<Wire>((receive) => lane.run(entry, request, { receive }, this.own))
    this.client.replyAlone(
      reply.then((frame) => {
        this.wait = undefined
        return wait ? wait.answered(frame) : frame
      }),
    )
  }

  /** The server was out of reach, or wanted a login, when it was last asked. It is asked again first. */
  private refuseOrRetry(): boolean {
    const { client, denial } = this
    this.denial = undefined
    if (denial) client.reply(denial)
    else {
      const asked = this.become(this.identity).then(({ refusal }) => {
        this.denial = refusal
        return ''
      })
      client.replyAlone(asked)
    }
    return denial !== undefined
  }

  private sample(lane: Lane, { args }: Request): void {
    this.untilSample = 1 + Math.floor(this.host.lanes.random() * (2 * CALLER_SAMPLE - 1))
    const hot = args[0] === undefined ? undefined : lane.engine.hotKeys.get(toKey(args[0]))
    if (hot) lane.callers.count(hot.key, `${this.client.socket.remoteAddress} ${this.name}`.trim())
  }
}
