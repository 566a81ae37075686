import { TemplateInference } from '../../detect/infer-template.ts'
import { detach, type Key, MAX_KEY_LENGTH } from '../../redis/key.ts'
import type { TemplateUsage } from './types.ts'

export interface TemplateGroup extends TemplateUsage {
  index: number
  example: Key
}

const MAX_TEMPLATES = 10_000
const OTHER = '{other}'
const CACHE_SIZE = 1 << 14
const MAX_WORD = 24

// What a character is, as bits, so that one OR describes a segment.
const LETTER = 1
const DIGIT = 2
const JOINER = 4
const SYMBOL = 8
const SEPARATOR = 16
const FOREIGN = 32
const CLASSES = Uint8Array.from({ length: 128 }, (_, code) => {
  const index = [/[a-z]/i, /\d/, /[_.-]/, /[^:/|]/, /./].findIndex((kind) =>
    kind.test(String.fromCharCode(code)),
  )
  return [LETTER, DIGIT, JOINER, SYMBOL, SEPARATOR][index] as number
})

/**
 * Memory by template. Inferring a template takes about a microsecond, so it is done once for each shape: a
 * 64-bit hash of the key in which every segment that can only be an id counts the same.
 */
export class Templates {
  readonly groups: TemplateGroup[] = []
  readonly #inference = new TemplateInference()
  readonly #byName = new Map<string, TemplateGroup>()
  readonly #shapes = new Int32Array(2 * CACHE_SIZE)
  readonly #cached = new Array<TemplateGroup | undefined>(CACHE_SIZE).fill(undefined)

  groupOf(key: Key): TemplateGroup {
    let low = 0
    let high = 0
    for (let at = 0, length = key.length; at <= length; at++) {
      const start = at
      let word = 1
      let check = 1
      let seen = 0
      let digitsAt = -1
      let afterDigits = 0
      let code = 0
      for (; at < length; at++) {
        code = key.charCodeAt(at)
        const kind = code < 128 ? (CLASSES[code] as number) : FOREIGN
        if (kind === SEPARATOR) break
        seen |= kind
        if (digitsAt >= 0) afterDigits |= kind
        else if (kind === DIGIT) digitsAt = at
        else {
          word = (Math.imul(word, 31) + code) | 0
          check = Math.imul(check ^ code, 0x01000193)
        }
      }
      if (seen & SYMBOL) word = check = 0
      else if (digitsAt < 0) {
        if (at - start > MAX_WORD && !(seen & FOREIGN)) word = check = 0
      } else if (digitsAt === start) word = check = 0
      else if (at - start <= 4 && digitsAt === start + 1) {
        // Perhaps a word with digits, such as v2 or i18n: the rest of it counts too.
        for (let i = digitsAt; i < at; i++) check = Math.imul(check ^ key.charCodeAt(i), 0x01000193)
      } else if (afterDigits & ~DIGIT || CLASSES[key.charCodeAt(digitsAt - 1)] !== JOINER) word = check = 0
      else word = ~word
      const separator = at < length ? code : 0
      low = Math.imul((low ^ (low >>> 15)) + word, 0x85ebca6b) + separator
      high = Math.imul((high ^ (high >>> 13)) + check, 0xc2b2ae35) ^ separator
    }
    low |= 0

    const slot = Math.imul(low ^ high, 0x9e3779b1) >>> 18
    const cached = this.#cached[slot]
    if (cached && this.#shapes[2 * slot] === low && this.#shapes[2 * slot + 1] === high) return cached
    const group = this.#find(this.nameOf(key), key)
    this.#shapes[2 * slot] = low
    this.#shapes[2 * slot + 1] = high
    this.#cached[slot] = group
    return group
  }

  nameOf(key: Key): string {
    return this.#inference.infer(key)
  }

  /** A group's name can change: the first few user names look like fixed words, until there are many. */
  finalName({ template, example }: TemplateGroup): string {
    return template === OTHER ? OTHER : this.nameOf(example)
  }

  list(): TemplateUsage[] {
    const merged = new Map<string, TemplateUsage>()
    for (const group of this.groups) {
      const template = this.finalName(group)
      const usage = merged.get(template) ?? { template, keys: 0, bytes: 0, noTtlKeys: 0, noTtlBytes: 0 }
      for (const field of ['keys', 'bytes', 'noTtlKeys', 'noTtlBytes'] as const) usage[field] += group[field]
      merged.set(template, usage)
    }
    return [...merged.values()].sort((a, b) => b.bytes - a.bytes)
  }

  /** The examples, in their order, teach the inference what it knew. */
  restore(groups: TemplateGroup[]): void {
    for (const group of groups) {
      this.finalName(group)
      this.groups.push(group)
      this.#byName.set(group.template, group)
    }
  }

  #find(name: string, key: Key): TemplateGroup {
    const template = this.#byName.has(name) || this.groups.length < MAX_TEMPLATES ? name : OTHER
    let group = this.#byName.get(template)
    if (!group) {
      const example = detach(key.slice(0, MAX_KEY_LENGTH))
      const index = this.groups.length
      group = { template: detach(template), keys: 0, bytes: 0, noTtlKeys: 0, noTtlBytes: 0, index, example }
      this.groups.push(group)
      this.#byName.set(group.template, group)
    }
    return group
  }
}
