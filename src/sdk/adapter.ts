import type { Engine } from '../engine/engine.ts'
import type { Link } from '../engine/link.ts'
import type { Argument } from '../redis/key.ts'

/** What `attach` needs from the code for one client library. */
export interface Adapter {
  readonly link: Link
  /** A key as the client would send it. */
  prefixed(name: Argument): Argument
  /** A link to another client of the same library, which is left as it is. Undefined for anything else. */
  linkTo(client: unknown): Link | undefined
  /** Routes the client's commands through the engine. Returns the function that restores the client. */
  install(engine: Engine, clientEnded: () => void): () => void
}
