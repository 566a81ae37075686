import { HeatsinkError } from '../base/errors.ts'
import { noop } from '../base/noop.ts'
import { escapeGlob, literalPrefix } from '../policy/glob.ts'
import type { Policy } from '../policy/policy.ts'
import { invalidPolicy, type Rule } from '../policy/schema.ts'
import { keysOf } from '../redis/commands.ts'
import { isReplyError } from '../redis/errors.ts'
import { type Argument, type Key, toKey } from '../redis/key.ts'
import type { Engine } from './engine.ts'
import { type Form, type Link, request } from './link.ts'
import type { Batch, Call, Permit } from './overload/call.ts'
import { nameFor } from './reports.ts'

const SCAN_COUNT = '2000'
const RECHECK_MS = 1000
const SHARED: Permit = {}

/**
 * Sends the keys of rules with `livesOn` to their dedicated Redis. The routes are fixed when the client is
 * attached. No routed command runs until the shared Redis has been searched for keys that a route would hide.
 */
export class Routes {
  readonly inUse: boolean
  private readonly engine: Engine
  private readonly dedicated: ReadonlyMap<string, Link>
  private readonly rules: Rule[]
  private state: 'checking' | 'clear' | Error = 'checking'
  private checking: Promise<void> | undefined
  private recheckAt = Number.POSITIVE_INFINITY
  /** Where the application has a WATCH, if not on the shared Redis. */
  private watching: Link | undefined

  constructor(engine: Engine, dedicated: ReadonlyMap<string, Link>) {
    this.engine = engine
    this.dedicated = dedicated
    this.rules = routedRules(engine.policy)
    this.inUse = this.rules.length > 0
  }

  /** Throws unless the policy names only known dedicated clients, and keeps the routes as they are. */
  validate(policy: Policy): void {
    for (const [index, { livesOn, copiesOn }] of policy.settings.rules.entries()) {
      const name = livesOn ?? copiesOn
      if (name === undefined || this.dedicated.has(name)) continue
      const fix = `pass its client to attach() as { dedicated: { ${JSON.stringify(name)}: client } }`
      throw invalidPolicy([
        `rules[${index}].${livesOn ? 'livesOn' : 'copiesOn'} names an unknown Redis; ${fix}`,
      ])
    }
    const outline = (rules: Rule[]): string =>
      JSON.stringify(rules.map(({ match, livesOn }) => [match, livesOn]))
    if (outline(routedRules(policy)) === outline(this.rules)) return
    throw invalidPolicy([
      'the rules with livesOn cannot change while running, as data would stay behind; restart to change them',
    ])
  }

  /** Resolves once the routes are in force, and rejects if they are refused. */
  async ready(): Promise<void> {
    if (!this.inUse) return
    await this.check()
    if (this.state instanceof Error) throw this.state
  }

  /** The read goes on as a command, so that a sink on the dedicated client can share or cache it. */
  takes(form: Form, args: readonly Argument[]): boolean {
    return this.inUse && keysOf(form.spec, args).some((key) => this.linkOf(key))
  }

  concerns(call: Call): boolean {
    if (!this.inUse) return false
    const { spec, keys } = call
    const watched = this.watching !== undefined && (spec.effect === 'transaction' || spec.name === 'reset')
    return spec.name === 'select' || watched || loadsScript(call) || keys.some((key) => this.linkOf(key))
  }

  /** `undefined` while the routes are being checked. */
  route(calls: readonly Call[], batch: Batch): Permit | Error | undefined {
    if (!this.inUse) return SHARED
    const { session } = this.engine
    const names = calls.map(({ spec }) => spec.name)
    if (names.includes('select'))
      return refused('SELECT cannot be used on a client with routed keys; use one client per db')
    for (const { args } of calls.filter(loadsScript)) this.shareScript(args)
    const keys = calls.flatMap(declaredKeys)
    // Heatsink's own bookkeeping for a key goes wherever that key does.
    const theirs = calls.some(({ own }) => own) ? keys.filter((key) => !isOwn(key, this.engine.link)) : keys
    const targets = new Set((theirs.length > 0 ? theirs : keys).map((key) => this.linkOf(key)))
    const joinsWatch = batch === 'transaction' || names[0] === 'watch' || names[0] === 'exec'
    if (joinsWatch && this.watching) targets.add(this.watching)
    // A MULTI that is sent command by command names no key, so it opens on the shared Redis.
    if (session.inMulti || (joinsWatch && !session.plain)) targets.add(undefined)

    const [via] = targets
    const unwatches = names[0] === 'reset' || names[0] === (session.inMulti ? 'discard' : 'unwatch')
    if (this.watching && (unwatches || names.includes('exec'))) {
      if (unwatches || targets.size > 1) request(this.watching, 'queued', '', 'unwatch', []).catch(noop)
      this.watching = undefined
    }
    if (targets.size > 1) {
      const routed = keys.find((key) => this.linkOf(key))
      const which =
        routed === undefined ? 'a watched key' : JSON.stringify(nameFor(routed, this.engine.policy))
      const rest = session.inMulti
        ? 'MULTI was sent to the shared one; use multi() in its pipelined form'
        : 'the rest does not'
      return refused(
        `One command or transaction cannot span two servers: ${which} lives on a dedicated Redis, and ${rest}`,
      )
    }
    if (!via) return SHARED
    void this.check()
    if (this.state !== 'clear') return this.state === 'checking' ? undefined : this.state
    if (names[0] === 'watch' && !names.includes('exec')) this.watching = via
    return { via }
  }

  /** An EVALSHA follows its keys, so its script must be there first. If this fails, it gets the usual NOSCRIPT. */
  private shareScript(args: readonly Argument[]): void {
    for (const link of new Set(
      this.rules.map(({ livesOn }) => this.dedicated.get(livesOn as string) as Link),
    )) {
      const load = (): void => {
        for (const { tag } of link.primaries()) request(link, 'ordered', tag, 'script', args).catch(noop)
      }
      load()
      // A cluster's primaries are known only once it has connected.
      if (link.clustered && !link.isReady()) request(link, 'ahead', '', 'ping', []).then(load, noop)
    }
  }

  private linkOf(key: Key): Link | undefined {
    const name = this.engine.policy.routeOf(key)?.livesOn
    return name === undefined ? undefined : this.dedicated.get(name)
  }

  private check(): Promise<void> {
    if (this.engine.clock.now() >= this.recheckAt) {
      this.recheckAt = Number.POSITIVE_INFINITY
      this.checking = undefined
      this.state = 'checking'
    }
    this.checking ??= this.findHidden()
      .then(
        (hidden) => {
          if (hidden === undefined) return 'clear' as const
          const key = JSON.stringify(nameFor(hidden, this.engine.policy))
          return refused(
            `The route to the dedicated Redis would hide ${key}, which exists on the shared one; move or delete such keys, then restart`,
          )
        },
        (error: Error) => {
          this.recheckAt = this.engine.clock.now() + RECHECK_MS
          const cause = isReplyError(error)
            ? `Redis answered ${error.message.split(' ')[0]}; allow +scan`
            : error.message
          return refused(`The shared Redis could not be searched for keys that a route would hide: ${cause}`)
        },
      )
      .then((state) => {
        this.state = state
        if (state instanceof Error) {
          this.engine.warnings.raise({
            code: 'route-refused',
            message: `${state.message}.`,
            remedy: 'Commands on routed keys fail until then.',
          })
        } else this.engine.warnings.withdraw('route-refused')
        this.engine.gate.holding.drain()
      })
    return this.checking
  }

  private async findHidden(): Promise<Key | undefined> {
    const { link, policy, commands } = this.engine
    // Out of the command that is being judged. The PING waits for the connection and the slot map.
    await undefined
    await commands.ask('ahead', '', 'ping', [])
    // The server's `?` and classes match bytes, so it only narrows by prefix and the rule decides.
    const pattern =
      this.rules.length === 1 ? `${escapeGlob(literalPrefix(this.rules[0]?.match ?? ''))}*` : '*'
    for (const { tag } of link.primaries()) {
      let cursor = '0'
      do {
        const args = [cursor, 'MATCH', pattern, 'COUNT', SCAN_COUNT]
        const [next, keys] = (await commands.ask('primary', tag, 'scan', args)) as [Buffer, Buffer[]]
        const hidden = keys.map(toKey).find((key) => policy.routeOf(key))
        if (hidden !== undefined) return hidden
        cursor = String(next)
      } while (cursor !== '0')
    }
    return undefined
  }
}

function routedRules({ settings }: Policy): Rule[] {
  return settings.rules.filter((rule) => rule.livesOn !== undefined)
}

function loadsScript({ spec, args, own }: Call): boolean {
  return spec.name === 'script' && !own && /^load$/i.test(String(args[0]))
}

function declaredKeys({ spec, args, keys }: Call): readonly Key[] {
  if (spec.effect === 'unknown') return keys.slice(0, 1)
  if (spec.name !== 'sort' && spec.name !== 'sort_ro') return keys
  // A BY pattern without a star, such as `nosort`, names no key.
  const by = args.find((_, index) => index > 1 && /^by$/i.test(String(args[index - 1])))
  const unused = by === undefined || by.includes('*') ? -1 : keys.indexOf(toKey(by), 1)
  return keys.filter((_, index) => index !== unused)
}

function isOwn(key: Key, link: Link): boolean {
  return key.includes('heatsink:', link.keyPrefix.length)
}

function refused(message: string): HeatsinkError {
  return new HeatsinkError('ROUTE_REFUSED', message)
}
