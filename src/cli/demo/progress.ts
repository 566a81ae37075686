import type { Mode } from '../../demo/plan.ts'
import type { DemoListener, RunReport, StormProgress } from '../../demo/report.ts'
import { bar, count, percent } from '../format.ts'
import { LiveOutput, type Paint, painterFor } from '../terminal.ts'

export const MODE_NAMES: Record<Mode, string> = {
  bare: 'bare',
  attached: 'attached',
  rule: 'with a rule',
  copies: 'with copies',
}

const LABEL_WIDTH = 20
const BAR_WIDTH = 22

const stormLabel = (mode: Mode) => `Storm, ${MODE_NAMES[mode]}`.padEnd(LABEL_WIDTH)

export class DemoProgress implements DemoListener {
  readonly #output: LiveOutput
  readonly #paint: Paint

  constructor(stream: NodeJS.WriteStream) {
    this.#output = new LiveOutput(stream)
    this.#paint = painterFor(stream)
  }

  onStep(message: string): void {
    this.#output.log(this.#paint('dim', message))
  }

  onProgress({ mode, done, readsPerSec, hotPort, nodes }: StormProgress): void {
    const meter = (colour: 'cyan' | 'red' | 'green', fraction: number) => {
      const [filled, empty] = bar(fraction, BAR_WIDTH)
      return this.#paint(colour, filled) + this.#paint('dim', empty)
    }
    this.#output.draw([
      `${this.#paint('bold', stormLabel(mode))}${meter('cyan', done)} ${count(readsPerSec).padStart(8)} reads/s`,
      ...nodes.map(({ port, commandsPerSec, cpuPercent }, index) => {
        const label = `  node ${index + 1}${port === hotPort ? ' (hot key)' : ''}`.padEnd(LABEL_WIDTH)
        const load = `${count(commandsPerSec).padStart(8)} commands/s ${percent(cpuPercent).padStart(6)} CPU`
        return `${label}${meter(cpuPercent > 15 ? 'red' : 'green', cpuPercent / 100)} ${load}`
      }),
    ])
  }

  onRun({ mode, readsPerSec, redisReadsPerSec }: RunReport): void {
    const served = `${count(readsPerSec).padStart(7)} reads/s served`
    this.#output.log(`${stormLabel(mode)}${served}, ${count(redisReadsPerSec)} of them by Redis`)
  }

  end(): void {
    this.#output.draw([])
  }
}
