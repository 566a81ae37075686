import { destination, pino } from 'pino'
import { runLiveDemo } from '../../demo/live.ts'
import { SALE_KEY } from '../../demo/shop.ts'
import { interruptible } from '../interrupt.ts'
import { painterFor } from '../terminal.ts'
import { DemoProgress } from './progress.ts'

export function liveDemo(): Promise<void> {
  const progress = new DemoProgress(process.stderr)
  const paint = painterFor(process.stdout)
  const onReady = (link: string): void =>
    console.log(`
${paint('bold', 'A flash sale is running.')} Open the console:

  ${paint('cyan', link)}

Everybody is reading ${SALE_KEY}. Press ${paint('bold', 'Cache')} beside it, and watch its node cool down.
Ctrl-C stops the demo and removes everything. For measured figures, run it with --once.`)
  return interruptible((signal) =>
    runLiveDemo({
      onStep: (message) => progress.onStep(message),
      onReady,
      log: pino({ level: 'error' }, destination(2)),
      signal,
    }),
  )
}
