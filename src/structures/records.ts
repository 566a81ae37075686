import type { Engine } from '../engine/engine.ts'
import { type DocumentOptions, PartedDocument } from './document/document.ts'
import { LatestList, type ListOptions, MAX_KEEP } from './list/list.ts'
import { backendOf } from './shared/backend.ts'
import { checkDuration, checkInteger, checkName, checkOptions } from './shared/checks.ts'
import { Handles } from './shared/handles.ts'

/** Opens the structures that stay in one slot, and are divided only so that no key grows big. */
export class Records {
  readonly #engine: Engine
  readonly #lists = new Handles<LatestList>()

  constructor(engine: Engine) {
    this.#engine = engine
  }

  /** The latest `keep` items, stored and read in pages. */
  list(name: string, options: ListOptions): LatestList {
    checkName(name, 'The name of a list')
    const checked = checkOptions(options, ['keep', 'ttl'], 'list()')
    const keep = checkInteger(checked.keep, 'The option "keep"', 1, MAX_KEEP)
    const ttl = checked.ttl === undefined ? undefined : checkDuration(checked.ttl, 'The option "ttl"')
    return this.#lists.open(name, [keep, ttl], () => new LatestList(backendOf(this.#engine), name, keep, ttl))
  }

  /** A JSON object stored as named parts, each with its own TTL and rule. */
  document<T extends object = Record<string, unknown>>(
    name: string,
    options: DocumentOptions<T>,
  ): PartedDocument<T> {
    return new PartedDocument(backendOf(this.#engine), checkName(name, 'The name of a document'), options)
  }
}
