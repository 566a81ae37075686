/** The commands about a connection itself, which the proxy answers. */
import type { Argument } from '../../redis/key.ts'
import type { Request } from '../../redis/resp/request-parser.ts'
import { array, bulk, failure, integer, isError, OK, verbatim, type Wire } from '../../redis/resp/wire.ts'
import type { Lane } from '../lane.ts'
import type { Session } from '../session.ts'
import type { Identity } from '../upstream/connection.ts'
import { clusterReply } from './cluster.ts'
import { type Entry, entryFor, refusal, subcommandOf, wrongArity } from './table.ts'

type Handler = (session: Session, args: Argument[], request: Request) => Wire | Promise<Wire> | undefined

const BAD_NAME = failure('ERR Client names cannot contain spaces, newlines or special characters.')
const isName = (name: Argument): boolean => /^[!-~]{0,256}$/.test(String(name))
const own = (arg: Argument): Buffer => Buffer.from(arg)

export const takesNoLogin = ({ name }: Entry): boolean => /^(auth|hello|quit|reset|post|host:)$/.test(name)

/** Failures that the same command would not have met on a connection of its own to Redis. */
const NOT_THE_CLIENTS_FAULT = /^-(UPSTREAM_DOWN|ERR The proxy|ERR max number of clients)/

/**
 * Clients pipeline behind SELECT and AUTH, trusting them to work. So where Redis itself would have agreed, a
 * failure ends the connection, before those commands run in the wrong db or as the wrong user.
 */
async function change(session: Session, to: Partial<Identity>, reply: (hello: Wire) => Wire): Promise<Wire> {
  const { client, identity } = session
  const next = { ...identity, ...to }
  const sameLogin = next.login === identity.login
  const differs = !sameLogin || next.db !== identity.db || next.protocol !== identity.protocol
  // Its WATCH and its subscriptions belong to connections that were made as the old identity.
  if (differs && (session.transaction.isOpen || session.subscriptions.any)) {
    client.finish('quitting')
    return refusal('a change of user, db or protocol', 'make it before WATCH or SUBSCRIBE')
  }
  const verdict = await session.become(next)
  const failed = verdict.refusal
  if (!failed) return reply(verdict.hello)
  if (NOT_THE_CLIENTS_FAULT.test(failed) || (sameLogin && failed.startsWith('-WRONGPASS')))
    client.finish('quitting')
  return failed
}

function hello(session: Session, [version, ...options]: Argument[]): Wire | Promise<Wire> {
  if (version !== undefined && !/^(0|-?[1-9]\d*)$/.test(String(version)))
    return failure('ERR Protocol version is not an integer or out of range')
  const protocol = version === undefined ? session.identity.protocol : Number(version)
  if (protocol !== 2 && protocol !== 3) return failure('NOPROTO unsupported protocol version')
  let { login } = session.identity
  let name: Argument = session.name
  while (options.length > 0) {
    const option = subcommandOf(options)
    if (option === 'auth' && options.length >= 3) login = options.splice(0, 3).slice(1).map(own)
    else if (option === 'setname' && options.length >= 2) name = options.splice(0, 2)[1] as Argument
    else return failure('ERR Syntax error in HELLO options')
  }
  if (!isName(name)) return BAD_NAME
  return change(session, { login, protocol }, (reply) => {
    if (!isError(reply)) session.name = String(own(name))
    return reply
      .replace(/(\$2\r\nid\r\n:)\d+/, `$1${session.id}`)
      .replace(bulk('cluster'), () => bulk('standalone'))
  })
}

/** The parsers of some clients, such as redis-py, fail without these. The proxy does not measure them. */
const UNMEASURED = 'age idle sub psub qbuf qbuf-free argv-mem obl oll omem tot-mem'
  .split(' ')
  .map((field) => `${field}=0`)
  .join(' ')

function client(session: Session, args: Argument[], request: Request): Wire | undefined {
  const [subcommand, value] = [subcommandOf(args), args[1]]
  const lane = session.lane as Lane
  if (args.length === 0) return wrongArity('client')
  if (args.length > 1 && /^(id|getname|info)$/.test(subcommand)) return wrongArity(`client|${subcommand}`)
  if (subcommand === 'id') return integer(session.id)
  if (subcommand === 'setinfo') return OK
  if (subcommand === 'getname')
    return session.name ? bulk(session.name) : lane.identity.protocol === 3 ? '_\r\n' : '$-1\r\n'
  if (subcommand === 'setname') {
    if (value === undefined || args.length > 2) return wrongArity('client|setname')
    if (!isName(value)) return BAD_NAME
    session.name = String(own(value))
    return OK
  }
  if (subcommand === 'info') {
    const { remoteAddress, remotePort } = session.client.socket
    const { db, protocol } = lane.identity
    return verbatim(
      protocol,
      `id=${session.id} addr=${remoteAddress}:${remotePort} name=${session.name} db=${db} multi=-1 ${UNMEASURED} user=${lane.user} resp=${protocol}\n`,
    )
  }
  if (subcommand !== 'list')
    return refusal(
      `client ${subcommand.slice(0, 32)}`,
      'connections to Redis are shared; connect to Redis itself',
    )
  session.sendOwn(lane, entryFor('client'), request)
  return undefined
}

/** A user sees only the keys that clients of that same user have named. */
async function heatsink(session: Session, args: Argument[]): Promise<Wire> {
  if (subcommandOf(args) !== 'hotkeys') return failure('ERR The only subcommand is HEATSINK HOTKEYS')
  return bulk(await session.host.hotKeys((session.lane as Lane).user))
}

/** A web page can make a browser send a request here, whose body would otherwise run as commands. */
function hangUp({ client }: Session): undefined {
  client.destroy()
  return undefined
}

const HANDLERS: Record<string, Handler> = {
  hello,
  client,
  heatsink,
  cluster: clusterReply,
  post: hangUp,
  'host:': hangUp,
  readonly: () => OK,
  readwrite: () => OK,
  asking: () => OK,
  role: () => array([bulk('master'), integer(0), array([])]),
  auth: (session, args) =>
    args.length > 0 ? change(session, { login: args.map(own) }, () => OK) : wrongArity('auth'),
  select: (session, args) =>
    args.length === 1
      ? change(session, { db: String(own(args[0] as Argument)) }, () => OK)
      : wrongArity('select'),
  quit({ client }) {
    client.finish('quitting')
    return OK
  },
  async reset(session, args) {
    if (args.length > 0) return session.transaction.spoil(wrongArity('reset'))
    session.close()
    session.name = ''
    session.identity = session.firstIdentity
    await session.become(session.identity)
    return '+RESET\r\n'
  },
}

export function runLocal(session: Session, { name }: Entry, request: Request): void {
  const reply = HANDLERS[name]?.(session, request.args, request)
  if (typeof reply === 'string') session.client.reply(reply)
  else if (reply) session.client.replyAlone(reply)
}
