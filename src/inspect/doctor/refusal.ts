import { once } from 'node:events'
import { connect } from 'node:net'
import { noop } from '../../base/noop.ts'
import { type Address, parseRedisUrl } from '../connect/url.ts'
import { IS_FULL } from './judges/connections.ts'

const GREETING_MS = 500

/** The node that an error of `connect` is about. */
export const addressIn = (fault: string) => /^Cannot (?:connect to|inspect) (\S+): /.exec(fault)?.[1]

/**
 * A full server says so and hangs up, and a client that has already written often sees only the hang-up. One
 * that stays silent gets to read the reason.
 */
export async function explainRefusal(fault: string): Promise<string> {
  const address = addressIn(fault)
  if (!address || IS_FULL.test(fault) || !/EPIPE|ECONNRESET|closed|wrong version/i.test(fault)) return fault
  const socket = connect(parseRedisUrl(`redis://${address}`).seeds[0] as Address).on('error', noop)
  const greeting = await once(socket, 'data', { signal: AbortSignal.timeout(GREETING_MS) }).then(
    String,
    () => '',
  )
  socket.destroy()
  return IS_FULL.test(greeting) ? `Cannot connect to ${address}: max number of clients reached.` : fault
}
