/** Makes a cluster answer as one server would, where that needs more than one node. */
import type { Permit } from '../../engine/overload/call.ts'
import { type Argument, toKey } from '../../redis/key.ts'
import { elementsOf } from '../../redis/resp/reply-framer.ts'
import type { Request } from '../../redis/resp/request-parser.ts'
import {
  array,
  bulk,
  command,
  failure,
  integer,
  isError,
  parseReply,
  type Raw,
  type Wire,
} from '../../redis/resp/wire.ts'
import { slotOf } from '../../redis/slots.ts'
import type { Lane } from '../lane.ts'
import type { Session } from '../session.ts'
import { errorReply } from '../upstream/link.ts'
import type { Router } from '../upstream/router.ts'
import { runInfo } from './info.ts'
import { type Entry, keyOf, refusal, subcommandOf } from './table.ts'

/** A cursor through the proxy is the node's own, times this, plus the node's number. */
const MAX_NODES = 1024n

type Merge = (replies: Wire[]) => Wire

const first: Merge = (replies) => replies[0] as Wire
const sum: Merge = (replies) =>
  integer(replies.reduce((total, reply) => total + Number(parseReply(reply)), 0))
const listed = (replies: Wire[]): Buffer[] => replies.flatMap((reply) => parseReply(reply) as Buffer[])

const ON_EVERY_NODE: Record<string, Merge> = {
  dbsize: sum,
  flushall: first,
  flushdb: first,
  keys: (replies) => array(listed(replies).map(bulk)),
  randomkey: (replies) => replies.find((reply) => parseReply(reply) !== null) ?? first(replies),
  'script load': first,
  'script flush': first,
  'script exists': (replies) => {
    const each = replies.map((reply) => parseReply(reply) as number[])
    return array((each[0] ?? []).map((_, at) => integer(Number(each.every((found) => found[at] === 1)))))
  },
  'function load': first,
  'function delete': first,
  'function flush': first,
  'function restore': first,
}

const SPLITS = new Set(['mget', 'del', 'unlink', 'exists', 'touch'])
/** Without a key, anything else would reach one node and pass for the whole cluster. */
const SAME_ON_ANY_NODE = /^(config get|acl (whoami|cat|genpass)|lolwut|module list)/
/** The first node would say that nothing is running, while another stays stuck. */
const ABOUT_ONE_NODE = /^(script|function) kill$/

/** False if it must wait for the client's earlier replies. `own` keeps it off the shared connections. */
export function runAcrossNodes(
  session: Session,
  lane: Lane,
  entry: Entry,
  request: Request,
  own: boolean,
): boolean {
  const { client } = session
  const { name, spec } = entry
  const { args } = request
  if (name === 'info') return runInfo(session, lane, request)
  const parts = !spec.singleKey && SPLITS.has(name) && args.length > 1 ? bySlot(args) : undefined
  const keyless = !spec.singleKey && !parts && keyOf(entry, args) === undefined
  const whole = keyless ? `${name} ${subcommandOf(args)}` : ''
  const merge = keyless ? (ON_EVERY_NODE[name] ?? ON_EVERY_NODE[whole]) : undefined
  if (parts && parts.length > 1) {
    const slot = client.expect()
    void split(lane, entry, args, parts, own ? session.own : undefined).then((reply) => slot.receive(reply))
  } else if (merge || name === 'scan') {
    if (client.pending > 0) return false
    client.replyAlone(merge ? onEveryNode(lane, entry, request, merge) : scan(lane, args))
  } else if (
    keyless &&
    (ABOUT_ONE_NODE.test(whole) || (entry.way === 'own' && !spec.blocks && !SAME_ON_ANY_NODE.test(whole)))
  ) {
    client.reply(refusal(name, 'each node of a cluster has its own answer, so connect to the node'))
  } else if (own) session.sendOwn(lane, entry, request)
  else lane.run(entry, request, client.expect())
  return true
}

/** The indexes of the keys in each slot. */
function bySlot(keys: readonly Argument[]): number[][] {
  const slots = new Map<number, number[]>()
  for (const [index, key] of keys.entries()) {
    const slot = slotOf(toKey(key))
    const indexes = slots.get(slot)
    if (indexes) indexes.push(index)
    else slots.set(slot, [index])
  }
  return [...slots.values()]
}

async function split(
  lane: Lane,
  entry: Entry,
  keys: readonly Argument[],
  parts: number[][],
  own: Router | undefined,
): Promise<Wire> {
  const { name } = entry
  const replies = await Promise.all(
    parts.map((indexes) => {
      const args = indexes.map((index) => keys[index] as Argument)
      return new Promise<Wire>((receive) =>
        lane.run(entry, { name, args, frame: command(name, args) }, { receive }, own),
      )
    }),
  )
  const error = replies.find(isError)
  if (error) return entry.spec.effect === 'write' ? partly(error, replies) : error
  if (name !== 'mget') return sum(replies)
  const values: Wire[] = new Array(keys.length)
  for (const [part, reply] of replies.entries()) {
    const found = elementsOf(reply)
    for (const [at, index] of (parts[part] as number[]).entries()) values[index] = found[at] as Wire
  }
  return array(values)
}

/** An error that says that the command did not run would be wrong if it ran elsewhere. */
function partly(error: Wire, replies: Wire[]): Wire {
  return replies.every(isError)
    ? error
    : `-PARTLY_DONE It ran on some nodes or slots, but not on all: ${error.slice(1)}`
}

function onEveryNode(lane: Lane, { spec }: Entry, { args, frame }: Request, merge: Merge): Promise<Wire> {
  const { router, engine } = lane
  return new Promise((receive) => {
    const go = async (permit?: Permit): Promise<void> => {
      const receiver = lane.announce([{ spec, args }], { receive }, permit)
      const replies = await Promise.all(router.map.nodes.map((node) => router.connectionTo(node).ask(frame)))
      const error = replies.find(isError)
      receiver.receive(error ? partly(error, replies) : merge(replies))
    }
    const call = engine.gate.active && engine.gate.callFor(spec, args)
    if (!call) void go()
    else
      engine.gate.submit([call], 'single', ([verdict]) =>
        verdict instanceof Error ? receive(errorReply(verdict)) : go(verdict),
      )
  })
}

async function scan({ router }: Lane, [given, ...options]: readonly Argument[]): Promise<Wire> {
  const cursor = /^\d{1,24}$/.test(String(given)) ? BigInt(String(given)) : undefined
  const index = cursor === undefined ? -1 : Number(cursor % MAX_NODES)
  const node = router.map.nodes[index]
  if (cursor === undefined || !node) return failure('ERR invalid cursor')
  const reply = await router.connectionTo(node).ask(command('SCAN', [String(cursor / MAX_NODES), ...options]))
  if (isError(reply)) return reply
  const [found, keys] = parseReply(reply) as [Raw, Buffer[]]
  const next = BigInt(String(found))
  const onward = next > 0n ? next * MAX_NODES + BigInt(index) : (index + 1) % router.map.nodes.length
  return array([bulk(String(onward)), array(keys.map(bulk))])
}
