import type { Form } from '../engine/link.ts'
import { compileGlob, globProblem, type Matcher } from '../policy/glob.ts'
import { type Key, MAX_KEY_LENGTH } from '../redis/key.ts'
import { assertLoader, invalid } from './arguments.ts'
import { Plan } from './plan.ts'
import type { ReadThrough } from './read-through.ts'
import { READ_TEXT } from './stored.ts'
import type { FetchOptions, Loader } from './types.ts'

const MAX_LOADERS = 1000

/** The application's loaders by glob, for the keys that a server asks to have warmed. */
export class Loaders {
  private readonly readThrough: ReadThrough
  private readonly prefix: string
  private readonly entries = new Map<string, { matches: Matcher; fetch(name: string): Promise<unknown> }>()

  constructor(readThrough: ReadThrough, prefix: string) {
    this.readThrough = readThrough
    this.prefix = prefix
  }

  /**
   * Lets a server's campaigns load the keys that match `glob`, as `fetch(key, loader, options)` would. Like a
   * rule's, the glob includes `keyPrefix`; the loader gets the key without it. `null` removes it.
   */
  register(glob: string, loader: null): void
  register<T>(glob: string, loader: Loader<T>, options: FetchOptions<NoInfer<T>>): void
  register<T>(glob: string, loader: Loader<T> | null, options?: FetchOptions<T>): void {
    if (typeof glob !== 'string' || glob === '' || glob.length > MAX_KEY_LENGTH)
      throw invalid('loader() takes a glob first, such as "product:*"')
    const problem = globProblem(glob)
    if (problem) throw invalid(`loader(): the glob ${problem}`)
    if (loader === null) return void this.entries.delete(glob)
    assertLoader(loader, 'loader')
    // Bad options fail here, and not on the day of the sale.
    new Plan(options, 'loader')
    if (this.entries.size >= MAX_LOADERS && !this.entries.has(glob))
      throw invalid(`loader() takes up to ${MAX_LOADERS} globs; cover several with one`)
    const kept = { ...(options as FetchOptions<T>) }
    this.entries.set(glob, {
      matches: compileGlob(glob),
      fetch: (name) => this.readThrough.fetch(name, loader, kept),
    })
  }

  /** Has the key in Redis, and says how `fetch` reads it. Undefined if no loader is registered for it. */
  load(key: Key): Promise<{ exists: boolean; form: Form }> | undefined {
    if (!key.isWellFormed() || !key.startsWith(this.prefix)) return undefined
    const entry = [...this.entries.values()].find(({ matches }) => matches(key))
    return entry
      ?.fetch(key.slice(this.prefix.length))
      .then((value) => ({ exists: value !== null, form: READ_TEXT }))
  }
}
