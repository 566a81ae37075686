import type { Request } from '../../redis/resp/request-parser.ts'
import { isError, parseReply, verbatim, type Wire } from '../../redis/resp/wire.ts'
import type { Lane } from '../lane.ts'
import type { Session } from '../session.ts'

/**
 * INFO for clients of both kinds. One that checks the mode must not go looking for other nodes, and the cluster
 * client of an older redis-py does not start without `cluster_enabled`.
 */
function forAnyClient(reply: Wire, protocol: number): Wire {
  if (isError(reply)) return reply
  const text = String(parseReply(reply))
    .replace(/^(\w+_mode:)cluster/m, '$1standalone')
    .replace(/^cluster_enabled:0/m, 'cluster_enabled:1')
  return verbatim(protocol, text)
}

/** Asks the first primary. False if it must wait for the client's earlier replies. */
export function runInfo({ client }: Session, { router, identity }: Lane, { frame }: Request): boolean {
  if (client.pending > 0) return false
  const reply = router.connectionTo(router.map.nodeOf(undefined)).ask(frame)
  client.replyAlone(reply.then((text) => forAnyClient(text, identity.protocol)))
  return true
}
