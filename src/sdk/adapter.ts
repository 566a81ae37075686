import type { Engine } from '../engine/engine.ts'
import type { Link } from '../engine/link.ts'
import type { Argument } from '../redis/key.ts'

/** What `attach` needs from the code for one client library. */
export interface Adapter {
  readonly link: Link
  /** The same object for every handle on one client. */
  readonly identity: object
  /** Which clients `linkTo` takes, to end the phrase "another client". */
  readonly peers: string
  /** A key as the client would send it. */
  prefixed(name: Argument): Argument
  /** A link to another client of the same library, which is left as it is. Undefined for anything else. */
  linkTo(client: unknown): Link | undefined
  /** Routes the client's commands through the engine. Returns the function that restores the client. */
  install(engine: Engine, clientEnded: () => void): () => void
}

export function withPrefix(prefix: Argument | undefined, name: Argument): Argument {
  if (!prefix) return name
  if (typeof prefix === 'string' && typeof name === 'string') return prefix + name
  return Buffer.concat([Buffer.from(prefix), Buffer.from(name)])
}
