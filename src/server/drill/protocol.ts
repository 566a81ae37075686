/** What `heatsink drill` and the server agree on. */

/** The rules that a drill's clients are given, one stage at a time. `storm` protects nothing. */
export const STAGES = ['storm', 'caching', 'copies', 'limits', 'degrading'] as const
export type Stage = (typeof STAGES)[number]

export const MAX_DRILL_KEYS = 10
export const LONGEST_DRILL_MS: number = 15 * 60_000

const PREFIX = 'heatsink-drill-'

/** A drill's rules go to this service alone, which is why they cannot touch real traffic. */
export function serviceOf(drillId: string): string {
  return PREFIX + drillId
}

export function isDrill(service: string): boolean {
  return service.startsWith(PREFIX)
}

export function scratchKeyOf(drillId: string): string {
  return `heatsink:drill:${drillId}`
}

/** Those that may be cached come first, since only they can pass every stage. */
export function drilledKeys({ keys, exactKeys }: { keys: string[]; exactKeys: string[] }): string[] {
  return [...keys.filter((key) => !exactKeys.includes(key)), ...exactKeys].slice(0, MAX_DRILL_KEYS)
}
