import { detach, type Key } from '../redis/key.ts'

const SEPARATOR = /([:/|])/
const WORD = /^(?:[\p{L}_.-]{0,24}|v\d{1,2}|[a-z]\d{1,2}[a-z])$/iu
const NUMBERED_WORD = /^([a-z_.-]{1,24}[_.-])\d+$/i
const MAX_SEGMENTS = 8
const MAX_FIRST_WORDS = 128
const MAX_WORDS = 24
const MAX_PREFIXES = 512

/**
 * Infers `product:detail:{id}` from `product:detail:42`. A segment that is not a plain word is an `{id}`. A
 * position that has held too many different words is a `{name}`. So is the end of a key with no other variable
 * part, because a template is used where a key's name must not appear.
 */
export class TemplateInference {
  /** The words seen after each prefix, or `null` once there were too many. */
  private readonly words = new Map<string, Set<string> | null>()

  infer(key: Key): string {
    const parts = key.split(SEPARATOR, 2 * MAX_SEGMENTS + 1)
    let template = ''
    let variable = false
    for (let i = 0; i < parts.length; i += 2) {
      if (i === 2 * MAX_SEGMENTS) return `${template}{rest}`
      const segment = parts[i] as string
      const mustVary = i === parts.length - 1 && !variable
      const named = this.nameSegment(template, segment, mustVary)
      variable ||= named !== segment
      template += named + (parts[i + 1] ?? '')
    }
    return template
  }

  private nameSegment(prefix: string, segment: string, mustVary: boolean): string {
    if (WORD.test(segment)) return !mustVary && this.isFixed(prefix, segment) ? segment : '{name}'
    const word = NUMBERED_WORD.exec(segment)?.[1]
    return word && this.isFixed(prefix, word) ? `${word}{id}` : '{id}'
  }

  private isFixed(prefix: string, word: string): boolean {
    let seen = this.words.get(prefix)
    if (seen === undefined && this.words.size < MAX_PREFIXES) {
      seen = new Set()
      this.words.set(detach(prefix), seen)
    }
    if (!seen) return false
    if (seen.has(word)) return true
    if (seen.size < (prefix === '' ? MAX_FIRST_WORDS : MAX_WORDS)) {
      seen.add(detach(word))
      return true
    }
    // The first words are the application's namespaces: a flood of new ones does not take those away.
    if (prefix !== '') this.forget(prefix)
    return false
  }

  private forget(prefix: string): void {
    for (const known of this.words.keys()) if (known.startsWith(prefix)) this.words.delete(known)
    this.words.set(detach(prefix), null)
  }
}
