import type { TemplateInference } from '../../detect/infer-template.ts'
import { commandSpec, keysOf } from '../../redis/commands.ts'
import { heavyOf } from '../../redis/heavy.ts'
import { type Argument, detach, type Key, MAX_KEY_LENGTH, toKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import {
  addToGroup,
  addToKey,
  coldKey,
  type GroupHeat,
  type Heat,
  hottestFirst,
  idOf,
  type KeyHeat,
  MAX_LISTED,
  type Method,
} from './heat.ts'
import type { MonitorCommand } from './monitor-reader.ts'

const MAX_KEYS = 50_000
const MAX_COMMANDS_PER_KEY = 16

const SCRIPT = /^(eval|evalsha|fcall)(_ro)?$/
// The usual modules name one key first. Of any other unknown command, any argument may be a value.
const MODULE = /^(json|bf|cf|cms|topk|tdigest|ts)\.(?!debug$|m(rev)?range$|mget$|queryindex$)(\w+)$/
const MODULE_READ =
  /^(get|type|resp|m?exists|info|query|count|card|list|(rev)?range|\w+len|objkeys|arrindex|quantile|cdf)$/

export const isScript = (name: string) => SCRIPT.test(name)

/** The keys that a command names, and never one of its values. */
export function namedKeys(name: string, args: Argument[]): Key[] {
  const spec = commandSpec(name)
  if (spec.effect === 'read' || spec.effect === 'write') return keysOf(spec, args)
  return args[0] !== undefined && MODULE.test(name) ? [toKey(args[0])] : []
}

/**
 * Counts accesses by key, template and slot. When the table of keys is full its colder half is dropped, so a
 * key is undercounted only by what it had while it was below the median.
 */
export class Tally {
  commands = 0
  accesses = 0
  /** Accesses to keys whose names are too long to follow. */
  unnamed = 0
  readonly #keys = new Map<string, KeyHeat>()
  readonly #templates = new Map<string, GroupHeat>()
  readonly #slots = new Map<string, GroupHeat>()
  readonly #inference: TemplateInference
  readonly #onReplica: boolean

  /** A replica's MONITOR also shows its primary's writes, which are counted there. */
  constructor(inference: TemplateInference, onReplica = false) {
    this.#inference = inference
    this.#onReplica = onReplica
  }

  count({ db, name, args }: MonitorCommand): void {
    this.commands++
    // MONITOR also shows each command inside a script, and only those tell reads from writes.
    if (isScript(name)) return
    const keys = namedKeys(name, args)
    const reads = commandSpec(name).effect === 'read' || MODULE_READ.test(MODULE.exec(name)?.[3] ?? '')
    if (this.#onReplica && !reads) return
    const whole = heavyOf(name, args)?.whole
    for (const [index, key] of keys.entries()) {
      this.accesses++
      if (key.length > MAX_KEY_LENGTH) {
        this.unnamed++
        continue
      }
      const heat = this.entry(key, db)
      heat.accesses++
      // SUNIONSTORE and its kin write their first key and read the rest.
      if (reads || (index > 0 && name.endsWith('store'))) heat.reads++
      else heat.writes++
      if (whole) heat.wholeReads++
      const calls = heat.commands.get(name)
      if (calls) heat.commands.set(name, calls + 1)
      else if (heat.commands.size < MAX_COMMANDS_PER_KEY) heat.commands.set(name, 1)
    }
  }

  /** For a source that brings its own counts. */
  entry(key: Key, db: number | undefined): KeyHeat {
    let heat = this.#keys.get(idOf({ key, db }))
    if (heat) return heat
    if (this.#keys.size === MAX_KEYS) this.#retire(hottestFirst(this.#keys.values()).slice(MAX_KEYS / 2))
    heat = coldKey(detach(key), db)
    this.#keys.set(idOf(heat), heat)
    return heat
  }

  /** Ends the tally. `perSecond` turns a count into a rate. */
  finish(method: Method, ms: number, perSecond: number): Heat {
    const ranked = hottestFirst(this.#keys.values())
    this.#retire(ranked)
    const keys = new Map<string, KeyHeat>()
    for (const heat of ranked.slice(0, MAX_LISTED)) addToKey(keys, heat, perSecond)
    const rates = (groups: GroupHeat[]) => {
      const scaled = new Map<string, GroupHeat>()
      for (const group of groups.slice(0, MAX_LISTED)) addToGroup(scaled, group.name, group, perSecond)
      return [...scaled.values()]
    }
    const median = (loads: { accesses: number }[]) => (loads[loads.length >> 1]?.accesses ?? 0) * perSecond
    const slots = hottestFirst(this.#slots.values())
    return {
      method,
      ms,
      accesses: this.accesses * perSecond,
      keys: [...keys.values()],
      templates: rates(hottestFirst(this.#templates.values())),
      slots: rates(slots),
      typicalKey: median(ranked),
      typicalSlot: median(slots),
    }
  }

  #retire(keys: KeyHeat[]): void {
    // Inference learns as it goes, so it sees every key before any is given its template.
    for (const { key } of keys) this.#inference.infer(key)
    for (const heat of keys) {
      const template = this.#inference.infer(heat.key)
      const fits = this.#templates.has(template) || this.#templates.size < MAX_LISTED
      addToGroup(this.#templates, fits ? template : '{other}', heat)
      addToGroup(this.#slots, String(slotOf(heat.key)), heat)
      this.#keys.delete(idOf(heat))
    }
  }
}
