import { noop } from '../base/noop.ts'
import { isDenied, isUnknownCommand } from '../redis/errors.ts'
import { type Key, toArgument } from '../redis/key.ts'
import type { Link, SideConnection } from './link.ts'

export type Capability = 'multi' | 'hash' | 'set'
/** `unknown` when the server could not be asked. */
export type Answer = 'yes' | 'no' | 'denied' | 'unknown'

/** How each type's members are listed and asked for their TTL, on servers where they can have one. */
export const MEMBER_TTL = {
  hash: { list: 'hkeys', ttl: 'hpttl', keyword: 'FIELDS' },
  set: { list: 'smembers', ttl: 'spttl', keyword: 'MEMBERS' },
} as const

const TIMEOUT_MS = 5000
const RETRY_MS = 10_000

interface Probe {
  answer: Answer | undefined
  result: Promise<Answer>
  startedAt: number
  side: SideConnection
}

/**
 * Finds out what each node can do by trying it on a connection opened for the purpose. On the application's
 * connection, an error could trigger `reconnectOnError`, and some proxies hang up on a command that they lack.
 */
export class Capabilities {
  private readonly probes = new Map<string, Probe>()
  private readonly link: Link

  constructor(link: Link) {
    this.link = link
  }

  /** Asks the key's node, unless it has been asked. */
  probe(capability: Capability, key: Key, now: number): Pick<Probe, 'answer' | 'result'> {
    const node = this.link.nodeOf(key)
    const id = `${capability} ${node}`
    const known = this.probes.get(id)
    if (known) return known
    const side = this.link.open(node, { message: noop, closed: noop })
    const result = attempt(side, capability, key)
      .then((): Answer => 'yes', interpret)
      .then((answer) => {
        side.close()
        probe.answer = answer
        return answer
      })
    const probe: Probe = { answer: undefined, result, startedAt: now, side }
    this.probes.set(id, probe)
    return probe
  }

  tick(now: number): void {
    for (const [id, { answer, startedAt, side }] of this.probes) {
      if (answer === undefined && now - startedAt > TIMEOUT_MS) side.close()
      if ((answer === 'unknown' || answer === 'denied') && now - startedAt > RETRY_MS) this.probes.delete(id)
    }
  }

  /** A server that the client reconnects to may be another version. */
  reset(): void {
    for (const { side } of this.probes.values()) side.close()
    this.probes.clear()
  }
}

async function attempt(side: SideConnection, capability: Capability, key: Key): Promise<unknown> {
  if (capability === 'multi') return side.call('multi').then(() => side.call('exec'))
  const { ttl, keyword } = MEMBER_TTL[capability]
  return side.call(ttl, toArgument(key), keyword, '1', '')
}

function interpret(error: Error): Answer {
  if (isUnknownCommand(error)) return 'no'
  if (isDenied(error)) return 'denied'
  // The side connection may be on another db, where the key has another type.
  return /^(WRONGTYPE|MOVED|ASK)\b/.test(error.message) ? 'yes' : 'unknown'
}
