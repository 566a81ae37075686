import { hash } from 'node:crypto'
import { writeFileSync } from 'node:fs'
import { HeatsinkError } from '../../base/errors.ts'
import { readPolicyText } from '../../policy/file.ts'
import { ServerPolicy } from '../../server/policy/document.ts'
import type { PolicyDocument, Problem } from '../../server/policy/schemas.ts'

/** The digest tells apart the same version number on two servers. */
const STAMP = /^# heatsink-base: version (\d+) \(([0-9a-f]+)\)[^\r\n]*(\r?\n|$)/gm

function digestOf(text: string): string {
  return hash('sha1', text).slice(0, 8)
}

function stampOf({ version, text }: PolicyDocument): string {
  return `# heatsink-base: version ${version} (${digestOf(text)}). Keep this line: it stops apply from undoing a newer edit.`
}

export function withoutStamp(text: string): string {
  return text.replace(/^\ufeff/, '').replace(STAMP, '')
}

export function stamped(document: PolicyDocument): string {
  return `${stampOf(document)}\n${withoutStamp(document.text)}`
}

/** A policy file, and the version that it was got from. */
export class Draft {
  /** What the server stores. */
  readonly text: string
  readonly path: string
  /** As it is on disk, so that line numbers are those in an editor. */
  readonly whole: string

  constructor(path: string) {
    this.path = path
    this.whole = readPolicyText(path)
    this.text = withoutStamp(this.whole)
  }

  /** Throws INVALID_POLICY with the file's name and lines. */
  warnings(): Problem[] {
    return new ServerPolicy(this.whole, this.path).warnings()
  }

  /** The version to give the server as the base of this edit. Throws if applying it could undo someone else's. */
  baseOn(current: PolicyDocument): number {
    if (current.version === 0 || current.text === this.text) return current.version
    const [[, version, digest] = []] = this.whole.matchAll(STAMP)
    if (Number(version) === current.version && digest === digestOf(current.text)) return current.version
    const latest = `version ${current.version}, by ${current.author}`
    let cause = `${this.path} does not say which version it was made from, and the server has ${latest}`
    if (Number(version) < current.version)
      cause = `${this.path} was made from version ${version}, but the server now has ${latest}`
    else if (version !== undefined) cause = `${this.path} was made from the policy of another server`
    throw new HeatsinkError(
      'INVALID_ARGUMENT',
      `Nothing was applied: ${cause}. See what it would change with heatsink policy diff. Then get the policy and edit it again, or replace it with --base ${current.version}.`,
    )
  }

  /** Moves the file's stamp on to the version that it became, so that it can be edited and applied again. */
  restamp(applied: PolicyDocument): void {
    if (this.text === this.whole) return
    const next = this.whole.replace(STAMP, (_, __, ___, ending) => stampOf(applied) + ending)
    // An editor may have saved it meanwhile.
    if (next !== this.whole && readPolicyText(this.path) === this.whole) writeFileSync(this.path, next)
  }
}
