import { printCount, printSize } from '../../base/print.ts'

export type Figure = number | null | undefined
export type Format = (value: Figure) => string

/** Stands for what was not measured, which is never shown as zero. */
export const UNKNOWN = '–'

function known(print: (value: number) => string): Format {
  return (value) =>
    value === null || value === undefined || !Number.isFinite(value) ? UNKNOWN : print(value)
}

const threeDigits = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 })

export const count = known((value) => (value > 0 && value < 0.5 ? '<1' : printCount(value)))
export const compact = known((value) => threeDigits.format(value))
export const rate = known((value) => `${count(value)}/s`)
export const size = known(printSize)
export const bandwidth = known((value) => `${printSize(value)}/s`)
export const latency = known((ms) => `${ms < 100 ? ms.toFixed(ms < 1 ? 2 : 1) : printCount(ms)} ms`)

/** Of a fraction. Only all is 100%, and only none is 0%. */
export const percent = known((share) => {
  if (share > 0 && share < 0.005) return '<1%'
  if (share >= 0.995 && share < 1) return `${Math.floor(share * 1000) / 10}%`
  return `${Math.round(share * 100)}%`
})

export const span = known((ms) => {
  const seconds = Math.round(Math.abs(ms) / 1000)
  const both = (unit: number, name: string, part: number, partName: string): string => {
    const rest = Math.floor((seconds % unit) / part)
    return `${Math.floor(seconds / unit)} ${name}${rest ? ` ${rest} ${partName}` : ''}`
  }
  if (seconds < 60) return `${seconds} s`
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`
  return seconds < 86_400 ? both(3600, 'h', 60, 'min') : both(86_400, 'd', 3600, 'h')
})

const clock = { hour: '2-digit', minute: '2-digit', second: '2-digit', hourCycle: 'h23' } as const
const day = { month: 'short', day: 'numeric' } as const
const inZone = (options: Intl.DateTimeFormatOptions): Format =>
  known(new Intl.DateTimeFormat('en', options).format)

export const timeOfDay = inZone(clock)
export const dateAndTime = inZone({ ...day, ...clock })
export const fullTime = inZone({ year: 'numeric', ...day, ...clock, timeZoneName: 'short' })

export { plural } from '../../base/print.ts'

/** `falling-hit-rate` as `Falling hit rate`. */
export function sentence(name: string): string {
  return name.charAt(0).toUpperCase() + name.slice(1).replace(/[-_]/g, ' ')
}
