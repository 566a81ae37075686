export const percent = (value: number) => `${value.toFixed(1)}%`

export const milliseconds = (ms: number) => `${ms.toFixed(ms < 1 ? 2 : 1)} ms`

export function bar(fraction: number, width: number): [filled: string, empty: string] {
  const filled = Math.round(Math.min(1, Math.max(0, fraction)) * width)
  return ['█'.repeat(filled), '░'.repeat(width - filled)]
}

export { printCount as count, printSize as size } from '../base/print.ts'
