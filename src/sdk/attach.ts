import { parseServerOptions, type ServerOptions } from '../agent/options.ts'
import { systemClock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import type { Link } from '../engine/link.ts'
import { resembles, shown } from '../policy/fields.ts'
import type { PolicyInput } from '../policy/input.ts'
import { Policy } from '../policy/policy.ts'
import { invalidPolicy } from '../policy/schema.ts'
import type { Adapter } from './adapter.ts'
import { adapterFor, isClient, type RedisClient } from './clients.ts'
import { type Environment, Sink } from './sink.ts'

export type { RedisClient }

export interface AttachOptions extends PolicyInput {
  /** A YAML or JSON file that holds the whole policy, in place of the other options. It is reloaded on change. */
  policyFile?: string | undefined
  /** Clients of other servers, by the names that rules give in `livesOn` and `copiesOn`. */
  dedicated?: Record<string, RedisClient> | undefined
  /** Reports to `heatsink serve`, and lays its policy over this one. */
  server?: ServerOptions | undefined
}

/** Shared by the ESM and CommonJS builds, and by any other copy of the package. */
const ATTACHED = Symbol.for('redis-heatsink.attached')
const globals = globalThis as { [ATTACHED]?: WeakSet<object> }

/** Puts Heatsink under an existing client. The application goes on using that client as before. */
export function attach(client: RedisClient, options: AttachOptions = {}): Sink {
  return attachIn({ clock: systemClock, random: Math.random }, client, options)
}

export function attachIn(environment: Environment, client: RedisClient, options: AttachOptions = {}): Sink {
  const adapter = adapterFor(client)
  const { identity } = adapter
  globals[ATTACHED] ??= new WeakSet()
  const attached = globals[ATTACHED]
  if (attached.has(identity)) {
    throw new HeatsinkError(
      'ALREADY_ATTACHED',
      'This client is already attached; use that sink, or close() it first',
    )
  }
  const setup = {
    policy: policySource(options),
    dedicated: dedicatedLinks(adapter, options.dedicated),
    server: options.server === undefined ? undefined : parseServerOptions(options.server),
  }
  const sink = new Sink(adapter, setup, environment, () => attached.delete(identity))
  attached.add(identity)
  return sink
}

function policySource(options: AttachOptions): Policy | string {
  if (typeof options === 'string')
    throw invalidPolicy(['the options must be an object; for a file, give { policyFile }'])
  if (typeof options !== 'object' || options === null || Array.isArray(options)) return new Policy(options)
  const { policyFile, dedicated: _, server: __, ...policy } = options
  const misspelt = Object.keys(policy).find((name) => resembles(name, 'policyFile'))
  if (misspelt) throw invalidPolicy([`${shown(misspelt)} is not an option; did you mean "policyFile"?`])
  if (policyFile === undefined) return new Policy(policy)
  if (typeof policyFile !== 'string' || policyFile === '') throw invalidPolicy(['policyFile must be a path'])
  const [other] = Object.entries(policy).find(([, value]) => value !== undefined) ?? []
  if (other) throw invalidPolicy([`${other} cannot be given beside policyFile; move it into the file`])
  return policyFile
}

function dedicatedLinks(adapter: Adapter, clients: AttachOptions['dedicated']): Map<string, Link> {
  const example = '{ dedicated: { sale: client } }'
  if (clients !== undefined && (typeof clients !== 'object' || Array.isArray(clients) || isClient(clients)))
    throw new HeatsinkError('INVALID_ARGUMENT', `dedicated must give each client a name: ${example}`)
  return new Map(
    Object.entries(clients ?? {}).map(([name, client]) => {
      const link = adapter.linkTo(client)
      if (link) return [name, link]
      const message = `dedicated[${shown(name)}] must be another client ${adapter.peers}: ${example}`
      throw new HeatsinkError('INVALID_ARGUMENT', message)
    }),
  )
}
