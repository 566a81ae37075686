import { once } from 'node:events'
import { WebSocket } from 'ws'
import { type Candidate, choose } from '../../src/agent/candidates.ts'
import { Directives } from '../../src/agent/directives.ts'
import { AGENT_PATH, PROTOCOL } from '../../src/agent/protocol.ts'
import { type AdviceMessage, toAgent } from '../../src/agent/to-agent.ts'
import type { KeyRow, Report, ToServer } from '../../src/agent/to-server.ts'
import { noop } from '../../src/base/noop.ts'
import { Policy } from '../../src/policy/policy.ts'
import { seededRandom } from '../load/numbers.ts'

const NODES = Array.from({ length: 6 }, (_, n) => `127.0.0.1:${n + 1}`)
const SHARED_KEYS = 200
const OWN_KEYS = 200
const TEMPLATES = 30
const HARMONIC = Array.from({ length: SHARED_KEYS }, (_, rank) => 1 / (rank + 1)).reduce((a, b) => a + b)
const HISTOGRAM = Array.from({ length: 40 }, (_, n) => [50 + n, 1000 - 20 * n]).flat()

export interface FleetOptions {
  url: string
  token: string
  agents: number
  /** Of each agent: half on keys that all share, by Zipf's law, and half on keys of its own. */
  perSec: number
}

/** `json` is its row, without the closing brace. */
type Simulated = Candidate & { key: string; json: string }

const random = seededRandom()
const ratesFor = (reads: number): number[] =>
  [1, 300, 0.8, 0, 0, 0.2].map((part) => Math.round(reads * part * 100) / 100)

/** Agents that speak the real protocol, choose their keys and apply directives with the real code, and have no Redis. */
export async function start({ url, token, agents, perSec }: FleetOptions) {
  let advice: { data: Buffer; keys: Map<string, AdviceMessage['keys'][number]> } = {
    data: Buffer.alloc(0),
    keys: new Map(),
  }
  const sent = { bytes: 0, rows: 0 }

  const candidate = (key: string, accesses: number): Simulated => {
    const row: KeyRow = {
      key,
      template: key.replace(/\d+/g, '{id}'),
      node: NODES[key.charCodeAt(key.length - 1) % NODES.length] as string,
      rates: ratesFor(accesses),
      latencyMs: Math.round(random() * 1000) / 1000,
      valueBytes: 300,
    }
    return { key, accesses, notable: false, advised: false, json: JSON.stringify(row).slice(0, -1) }
  }
  const shared = Array.from({ length: SHARED_KEYS }, (_, rank) =>
    candidate(`product:detail:${rank}`, perSec / 2 / HARMONIC / (rank + 1)),
  )
  const own = Array.from({ length: OWN_KEYS }, (_, n) => candidate(`session:${n}:0`, perSec / 2 / OWN_KEYS))
  const all = [...shared, ...own]
  const rest = JSON.stringify(withoutKeys()).slice(1)

  /** Put together from text, since one process could not build a thousand reports a second otherwise. */
  function reportOf(agent: number): string {
    for (const each of all) {
      each.advised = advice.keys.has(each.key)
      each.estimate = undefined
    }
    const rows = choose(all, random).map(({ key, accesses, estimate, json }) => {
      const reason =
        accesses >= 100 ? ',"reason":"rate"' : advice.keys.get(key)?.hot ? ',"reason":"fleet"' : ''
      const named = key.startsWith('session') ? json.replace(':0"', `:${agent + 1}"`) : json
      return `${named}${reason}${estimate ? `,"estimate":${Math.round(estimate)}` : ''}}`
    })
    sent.rows += rows.length
    return `{"keys":[${rows}],${rest}`
  }

  function withoutKeys(): Omit<Report, 'keys'> {
    const loads = {
      fetches: 500,
      misses: 5,
      loads: 5,
      absent: 1,
      distinct: Array(128).fill(1),
      templates: [],
    }
    return {
      type: 'report',
      templates: Array.from({ length: TEMPLATES }, (_, n) => ({
        name: `kind${n}:{id}`,
        rates: ratesFor(perSec / TEMPLATES),
      })),
      nodes: NODES.map((name) => ({ name, rates: ratesFor(perSec / NODES.length) })),
      health: { queue: HISTOGRAM, redis: HISTOGRAM, loader: HISTOGRAM, waiting: 0, timeouts: 0, loads },
      limits: { hot: 100, hotBytes: 5e6, copy: 20_000, copyBytes: 5e7 },
    }
  }

  async function join(agent: number): Promise<void> {
    const socket = new WebSocket(url + AGENT_PATH, { headers: { authorization: `Bearer ${token}` } })
    const send = (message: ToServer | string): void => {
      const text = typeof message === 'string' ? message : JSON.stringify(message)
      sent.bytes += text.length
      socket.send(text)
    }
    const directives = new Directives(new Policy({}), noop)
    socket.on('close', (_, reason) => {
      throw new Error(`The server dropped an agent: ${reason}`)
    })
    socket.on('message', (data: Buffer) => {
      // All are sent the same advice, and one process could not read it a thousand times.
      if (data.equals(advice.data)) return
      const message = toAgent.parse(JSON.parse(String(data)))
      if (message.type === 'advice') {
        advice = { data, keys: new Map(message.keys.map((item) => [item.key, item])) }
        return
      }
      directives.direct(message, performance.now())
      const { applied, refusal = null } = directives
      const [appliedVersion, appliedRevision] = [applied?.version ?? null, applied?.revision ?? null]
      send({ type: 'status', appliedVersion, appliedRevision, refusal, warnings: [], warm: [] })
    })
    await once(socket, 'open')
    const [id, service] = [`agent-${agent}`, `service-${agent % 10}`]
    send({
      type: 'hello',
      protocol: PROTOCOL,
      id,
      cohort: id,
      kind: 'sdk',
      service,
      host: id,
      pid: 1,
      version: '0',
      nodes: NODES,
    })
    await once(socket, 'message')
    // Not in the timer itself, where a backlog would keep the sockets from being read.
    setTimeout(() => setInterval(setImmediate, 1000, () => send(reportOf(agent))), random() * 1000)
  }

  for (let first = 0; first < agents; first += 100)
    await Promise.all(Array.from({ length: Math.min(100, agents - first) }, (_, n) => join(first + n)))
  return {
    sent: async () => sent,
    async plant(key: string, perSec: number) {
      all.push(candidate(key, perSec))
    },
  }
}
