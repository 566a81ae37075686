/** A module for `--import` that runs `code`, which can call `peak()` for its process's most memory, in KB. */
export function withPeak(code: string): string {
  // On Linux, maxRSS starts from the parent's size, so the process's own high-water mark is read instead.
  return `data:text/javascript,${encodeURIComponent(`
    import { readFileSync } from 'node:fs'
    const peak = () => process.platform === 'linux'
      ? Number(/VmHWM:\\s*(\\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1])
      : process.resourceUsage().maxRSS
    ${code}
  `)}`
}

export const PRINT_PEAK = withPeak("process.on('exit', () => console.error('peak', peak()))")
