import { HeatsinkError } from '../../base/errors.ts'
import { globProblem } from '../../policy/glob.ts'
import { parseSize, type Size } from '../../policy/units.ts'
import { CONNECT_OPTION_NAMES, type ConnectOptions } from '../connect/settings.ts'
import { DEFAULT_THRESHOLDS } from './grade.ts'
import type { ScanProgress, ScanReport, Thresholds } from './types.ts'

export interface ScanOptions extends ConnectOptions {
  /** A glob, as in SCAN. */
  match?: string
  /** How many keys each ranking lists, up to 10,000. Default: 20. */
  top?: number
  /** A string is big from this length. Default: `32KB`. */
  bigString?: Size
  /** A collection is big from this many elements. Default: 5000. */
  bigElements?: number
  /** A collection is also big from this much memory. Default: `1MB`. */
  bigCollection?: Size
  /** Fills `failures`: `big`, `huge`, a size or a number of elements, or several with commas between. */
  failOver?: string
  /** An earlier report, or the path of its JSON. */
  compare?: ScanReport | string
  /** Adds up memory by slot. Default: on a cluster, and for several dumps. */
  slots?: boolean
  /** Default: true. */
  throttle?: boolean
  /** Reads primaries even where there are healthy replicas. */
  primary?: boolean
  /** A file that keeps a live scan's progress until it finishes. If it exists, the scan goes on from it. */
  resume?: string
  /** Ends the scan early, with a report that is not `complete`. */
  signal?: AbortSignal
  onProgress?(progress: ScanProgress): void
  /** A name to count a live key under in `templates`, so that no part of its own gets there. */
  groupAs?(key: string): string | undefined
}

export interface FailLimits {
  grade?: 'big' | 'huge'
  bytes?: number
  elements?: number
}

export interface Plan extends ScanOptions {
  top: number
  thresholds: Thresholds
  limits: FailLimits
}

const MAX_TOP = 10_000
const FLAGS = ['slots', 'throttle', 'primary'] as const
const NAMES = [
  ...['match', 'top', 'bigString', 'bigElements', 'bigCollection', 'failOver', 'compare', 'resume'],
  ...['signal', 'onProgress', 'groupAs', ...FLAGS, ...CONNECT_OPTION_NAMES],
]

export function refuse(message: string): never {
  throw new HeatsinkError('INVALID_ARGUMENT', message)
}

export function planOf(options: ScanOptions): Plan {
  const unknown = Object.keys(options).find((name) => !NAMES.includes(name))
  if (unknown) refuse(`scan has no option ${JSON.stringify(unknown)}. It takes ${NAMES.join(', ')}.`)
  for (const name of FLAGS) {
    if (typeof (options[name] ?? false) !== 'boolean') refuse(`${name} must be true or false.`)
  }
  const { match, top = 20, bigElements = DEFAULT_THRESHOLDS.elements, failOver } = options
  if (match !== undefined) {
    const problem = typeof match === 'string' && match ? globProblem(match) : 'must be a glob, such as user:*'
    if (problem) refuse(`match ${problem}.`)
  }
  const whole = (name: string, value: number, max: number) =>
    Number.isInteger(value) && value >= 1 && value <= max
      ? value
      : refuse(`${name} must be a whole number from 1 to ${max}.`)
  const size = (name: 'bigString' | 'bigCollection', usual: number) =>
    options[name] === undefined
      ? usual
      : Math.ceil(parseSize(options[name]) || refuse(`${name} must be a size with its unit, such as 64KB.`))
  return {
    ...options,
    top: whole('top', top, MAX_TOP),
    thresholds: {
      stringBytes: size('bigString', DEFAULT_THRESHOLDS.stringBytes),
      elements: whole('bigElements', bigElements, 2 ** 32),
      collectionBytes: size('bigCollection', DEFAULT_THRESHOLDS.collectionBytes),
    },
    limits: failOver === undefined ? {} : limitsOf(String(failOver)),
  }
}

function limitsOf(text: string): FailLimits {
  const limits: FailLimits = {}
  for (const part of text.split(',').map((word) => word.trim().toLowerCase())) {
    const [kind, value] = /^(big|huge)$/.test(part)
      ? (['grade', part] as const)
      : /^[1-9]\d*$/.test(part)
        ? (['elements', Number(part)] as const)
        : (['bytes', parseSize(part) || undefined] as const)
    // A comma may have been meant to group digits, as in 10,000.
    if (value === undefined || kind in limits || /\d,\d{3}(?!\d)/.test(text)) {
      refuse(
        '--fail-over takes big, huge, a size such as 10MB, a count such as 50000, or several: 10MB,50000.',
      )
    }
    Object.assign(limits, { [kind]: value })
  }
  return limits
}
