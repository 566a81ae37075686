import { HeatsinkError } from '../../base/errors.ts'
import type { Done, Form, Link, Route, SideConnection, SideListener } from '../../engine/link.ts'
import { isRedirection } from '../../redis/errors.ts'
import type { Argument, Key } from '../../redis/key.ts'
import { command, failure, parseReply, type Raw, type Wire } from '../../redis/resp/wire.ts'
import type { Primary } from '../../redis/tags.ts'
import { bufferOf, READ_BYTES } from '../sockets.ts'
import { Connection, type Identity, LOST } from './connection.ts'
import { FORMS, SOURCES } from './forms.ts'
import { Gatherer } from './gatherer.ts'
import type { Router, Upstream } from './router.ts'
import { addressOf } from './topology.ts'

const MESSAGE = '*3\r\n$7\r\nmessage\r\n'

/** The engine tells a lost connection from a refusal by the error's name. */
export function outcomeOf(frame: Wire): Raw {
  if (frame.length > READ_BYTES && frame[0] === '$')
    return bufferOf(frame).subarray(frame.indexOf('\n') + 1, -2)
  const raw = parseReply(frame)
  return raw instanceof Error && LOST.test(raw.message) ? new Error(raw.message) : raw
}

export function errorReply(error: Error): Wire {
  if (error instanceof HeatsinkError) return failure(`${error.code} ${error.message}`)
  return failure(
    error.name === 'ReplyError' || LOST.test(error.message) ? error.message : `ERR ${error.message}`,
  )
}

/** To the engine, all the clients of a lane are one application on one connection. */
export class ProxyLink implements Link {
  readonly clustered: boolean
  readonly keyPrefix = ''
  private readonly upstream: Upstream
  private readonly identity: Identity
  private readonly router: Router
  private readonly gatherer: Gatherer

  constructor(upstream: Upstream, identity: Identity, router: Router) {
    this.clustered = upstream.topology.clustered
    this.upstream = upstream
    this.identity = identity
    this.router = router
    this.gatherer = new Gatherer(upstream.clock)
  }

  isReady(): boolean {
    return true
  }

  nodeOf(key: Key): string {
    return this.router.map.nodeOf(key)
  }

  primaries(): readonly Primary[] {
    return this.router.map.primaries
  }

  isDrained(): boolean {
    return !this.router.isHolding
  }

  send(route: Route, key: Key, name: string, args: readonly Argument[], done: Done): void {
    const sentAt = this.gatherer.sent()
    const receive = (frame: Wire): void => {
      this.gatherer.answered(sentAt, frame.length)
      const raw = outcomeOf(frame)
      // A shorter frame may be a slice of a read, all of which a cache would then keep alive.
      if (frame.length > READ_BYTES && raw instanceof Object) SOURCES.set(raw, frame)
      if (raw instanceof Error) done(raw)
      else done(undefined, raw)
    }
    this.router.send(key, command(name, args), { receive }, route !== 'primary')
  }

  gather(send: () => void): void {
    this.gatherer.schedule(send)
  }

  together(task: () => void): void {
    task()
  }

  isRefusal(error: Error): boolean {
    return error.name === 'ReplyError'
  }

  wouldRetry(error: Error): boolean {
    return isRedirection(error)
  }

  formOf(name: string): Form | undefined {
    return FORMS[this.identity.protocol].get(name)
  }

  open(node: string, listener: SideListener): SideConnection {
    let ours = false
    const connection = new Connection(addressOf(node), { ...this.identity, protocol: 2 }, this.upstream, {
      closed: () => ours || listener.closed(),
      pushed(frame) {
        if (!frame.startsWith(MESSAGE)) return false
        listener.message((parseReply(frame) as Raw[])[2])
        return true
      },
    })
    return {
      async call(name, ...args) {
        const raw = outcomeOf(await connection.ask(command(name, args)))
        if (raw instanceof Error) throw raw
        return raw
      },
      close() {
        ours = true
        connection.close()
      },
    }
  }
}
