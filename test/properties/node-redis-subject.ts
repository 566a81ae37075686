import { attachIn } from '../../src/sdk/attach.ts'
import { destroy, type nodeRedises } from '../support/node-redis.ts'
import { type Call, type Driver, SCRIPT, type Subject, type Target } from './contract/subject.ts'

type Library = (typeof nodeRedises)[number]
export type Kind = 'client' | 'pool' | 'cluster' | 'sentinel'

/** node-redis 6 plans these by slot before it sends them, even where there is one slot. */
const PLANNED = ['mget', 'mset', 'del', 'unlink', 'exists']

/** `findSentinel` gives the options that lead to the stage's server. */
export function nodeRedisSubject(library: Library, kind: Kind, keyPrefix: string, findSentinel?): Subject {
  return {
    keyPrefix,
    reorders: false,
    stateless: kind === 'pool' || kind === 'sentinel',
    lags: ({ name }) => kind === 'cluster' && library.major === 6 && PLANNED.includes(name),
    async connect(target) {
      const clients = await Promise.all(
        [0, 1].map(() => open(library, kind, keyPrefix, target, findSentinel?.())),
      )
      const [bare, driver] = clients.map((client) => driverFor(library, kind, keyPrefix, client))
      return {
        bare,
        async protect(policy, clock) {
          const sink = attachIn({ clock, random: () => 0.5 }, clients[1], policy).on('warning', () => {})
          return { driver, totals: () => sink.stats(), close: () => sink.close() }
        },
        close: () => void clients.map(destroy),
      }
    },
  }
}

function open(
  library: Library,
  kind: Kind,
  keyPrefix: string,
  { nodes, username, password }: Target,
  sentinel,
) {
  const swap = library.defineScript({
    SCRIPT,
    NUMBER_OF_KEYS: 1,
    parseCommand(parser, key, value) {
      parser.pushKey(key)
      parser.push(value)
    },
  })
  const shared = { RESP: library.RESP, scripts: { swap }, ...(keyPrefix && { keyPrefix }) }
  const login = { username, password }
  const socket = { ...nodes[0].relay }
  const nodeAddressMap = Object.fromEntries(
    nodes.map(({ announced: { host, port }, relay }) => [`${host}:${port}`, relay]),
  )
  const create = {
    client: () => library.createClient({ ...shared, ...login, socket }),
    // With more connections, the bare pool keeps no order to compare with.
    pool: () => library.createClientPool({ ...shared, ...login, socket }, { maximum: 1, acquireTimeout: 0 }),
    cluster: () =>
      library.createCluster({ ...shared, rootNodes: [{ socket }], defaults: login, nodeAddressMap }),
    sentinel: () =>
      library.createSentinel({
        ...shared,
        ...sentinel,
        nodeClientOptions: login,
        nodeAddressMap,
        reserveClient: true,
      }),
  }
  return create[kind]()
    .on('error', () => {})
    .connect()
}

/** The method and its arguments, for the commands whose method does not take them as Redis does. */
function methodFor({ name, args }: Call): [string, ...unknown[]] {
  const [key, ...rest] = args
  if (['mget', 'mset', 'exists', 'sunion', 'unlink'].includes(name)) return [name.toUpperCase(), args]
  if (['hmget', 'zmscore', 'sunionstore'].includes(name)) return [name.toUpperCase(), key, rest]
  if (name === 'zadd') return ['zAdd', key, { score: Number(rest[0]), value: rest[1] }]
  if (name === 'zrange' && rest[2]) return ['zRangeWithScores', key, 0, -1]
  if (name === 'copy') return ['copy', key, rest[0], { REPLACE: true }]
  if (name === 'eval') return ['eval', key, { keys: rest.slice(1) }]
  if (name === 'script') return ['swap', ...args]
  return [name === 'get' ? name : name.toUpperCase(), ...args]
}

function driverFor({ RESP_TYPES, major }: Library, kind: Kind, keyPrefix: string, client): Driver {
  const bytes = client.withTypeMapping({ [RESP_TYPES.BLOB_STRING]: Buffer })
  const isKey = (arg: string) => arg.startsWith('{')
  function generic(receiver, { name, args }: Call, key = args.find(isKey)) {
    const line = [name, ...args.map((arg) => (isKey(arg) ? keyPrefix + arg : arg))]
    if (kind === 'cluster') return receiver.sendCommand(keyPrefix + key, false, line)
    return kind === 'sentinel' ? receiver.sendCommand(false, line) : receiver.sendCommand(line)
  }
  function invoke(receiver, call: Call) {
    const [method, ...args] = methodFor(call)
    return receiver[method](...args)
  }
  // node-redis 5 does not know APPEND's key, and sends it to a random node unless it is told where.
  const isUnrouted = ({ name }: Call) => kind === 'cluster' && major === 5 && name === 'append'
  function batch(calls: Call[]) {
    const [first] = calls
    const routing = isUnrouted(first) ? [keyPrefix + first.args[0]] : []
    return calls.reduce(invoke, (first.binary ? bytes : client).multi(...routing))
  }
  let inMulti = false
  return {
    send(call) {
      const { name } = call
      if (name === 'flushdb' && kind === 'cluster')
        return Promise.all(client.masters.map((node) => node.client.flushDb()))
      if (name === 'multi' || name === 'exec') inMulti = name === 'multi'
      const hasNoMethod =
        ['multi', 'exec', 'flushdb'].includes(name) || (name === 'watch' && kind === 'cluster')
      // Inside MULTI, a method would take QUEUED for its reply.
      const isGeneric =
        hasNoMethod || isUnrouted(call) || ((inMulti || call.style === 'generic') && name !== 'script')
      const receiver = call.binary ? bytes : client
      return isGeneric ? generic(receiver, call) : invoke(receiver, call)
    },
    pipeline: (calls) => batch(calls).execAsPipeline(),
    transaction: (calls) => batch(calls).exec(),
  }
}
