import { inspect } from 'node:util'
import { until } from '../../support/until.ts'
import type { Stage } from './stage.ts'
import { firstValue, KEYS, type Step } from './steps.ts'
import type { Call, Driver, Subject } from './subject.ts'

export interface Player {
  driver: Driver
  /** Reads so far that got no command of their own. */
  saved(): number
  /** Lets `maxStale` run out. */
  outwait(): void
}

const TTL_MS = '8'

/** Plays a program from a fixed first state, and returns what the application saw, in the order of its calls. */
export async function play(steps: Step[], stage: Stage, subject: Subject, player: Player): Promise<string[]> {
  const { driver } = player
  const seen: string[] = []
  const owned = new Set<object>()
  const pending: Promise<unknown>[] = []
  const stored = (arg: string) => (KEYS.includes(arg) ? subject.keyPrefix + arg : arg)
  const outside = ({ name, args }: Call) =>
    stage.outside(name, stored(args[0]), ...args.slice(1).map(stored)).catch(expectRefusal)

  function record(label: string, answer: Promise<unknown>) {
    const index = seen.push(label) - 1
    const note = (outcome: unknown) => {
      seen[index] += ` -> ${inspect(takeOver(outcome, owned), { depth: null, breakLength: Infinity })}`
    }
    pending.push(answer.then(note, note))
  }
  const send = (call: Call) => record([call.name, ...call.args].join(' '), driver.send(call))
  const command = (name: string, ...args: string[]) => send({ name, args })
  async function drain() {
    stage.releaseReplies()
    await Promise.all(pending.splice(0))
  }
  /** Where the bare client's own order depends on timing, there is nothing to compare with. */
  async function inOrder(task: () => void, reorders = subject.reorders) {
    if (reorders) await drain()
    task()
    if (reorders) await drain()
  }
  async function sendInOrder(calls: Call[]) {
    for (const call of calls) {
      if (subject.lags?.(call)) await inOrder(() => send(call), true)
      else send(call)
    }
  }
  function sendUnsaved(calls: Call[], label: string) {
    const before = player.saved()
    for (const call of [...calls, ...calls]) send(call)
    return () => seen.push(`reads saved under ${label}: ${player.saved() - before}`)
  }

  async function perform(step: Step) {
    switch (step.kind) {
      case 'call':
        return sendInOrder([step.call])
      case 'reads':
        return sendInOrder(Array.from({ length: step.rounds }, () => step.calls).flat())
      case 'pipeline':
      case 'transaction':
        return inOrder(() => record(step.kind, driver[step.kind](step.calls)))
      case 'inline-multi':
        return inOrder(() => {
          command('multi')
          const count = sendUnsaved(step.calls, 'MULTI')
          command('exec')
          count()
        })
      case 'watch': {
        command('watch', step.key)
        if (step.outside) await drain().then(() => outside(step.outside))
        const count = sendUnsaved(
          step.reads.filter((call) => !subject.lags?.(call)),
          'WATCH',
        )
        await inOrder(() => {
          // On a cluster UNWATCH goes to any node, so only a transaction is sure to end the watch.
          if (!step.commit && !stage.clustered) command('unwatch')
          else record('commit', driver.transaction([{ name: 'set', args: [step.key, '5'] }]))
          count()
        })
        return step.outside && player.outwait()
      }
      case 'whole':
        return inOrder(() => send(step.call), subject.reorders || stage.clustered)
      case 'outside':
        await drain()
        await outside(step.call)
        return player.outwait()
      case 'expire': {
        const [key] = step.read.args
        await drain()
        await driver.send({ name: 'pexpire', args: [key, TTL_MS] })
        // These answers depend on timing. They are there to get the doomed value cached.
        const gone = async () => {
          await driver.send(step.read).catch(expectRefusal)
          return (await driver.send({ name: 'pttl', args: [key] })) === -2
        }
        await until(gone, { intervalMs: 0 })
        return send(step.read)
      }
      case 'hold':
        return stage.holdReplies()
      case 'pause':
        return stage.pause()
      case 'await':
        return drain()
    }
  }

  await stage.everywhere('flushall')
  await Promise.all(KEYS.map((key) => stage.outside(...firstValue(stored(key)))))
  try {
    for (const step of steps) if (!(subject.stateless && holdsState(step))) await perform(step)
  } finally {
    await drain()
  }
  for (const key of KEYS) record(`at the end ${key}`, stage.outside('dump', stored(key)))
  await drain()
  if (!stage.clustered && !subject.stateless) await driver.send({ name: 'select', args: ['0'] })
  return seen
}

function holdsState(step: Step): boolean {
  return (
    step.kind === 'watch' ||
    step.kind === 'inline-multi' ||
    (step.kind === 'whole' && step.call.name === 'select')
  )
}

function expectRefusal(error: Error) {
  if (!/^(WRONGTYPE|ERR) /.test(error.message)) throw error
}

/** Copies an answer and then ruins it, as its caller may. An object that was handed out before shows as such. */
function takeOver(value: unknown, owned: Set<object>): unknown {
  if (value instanceof Error) return `${value.name}: ${value.message}`
  if (typeof value !== 'object' || value === null) return value
  if (owned.has(value)) return 'an object that another caller has'
  owned.add(value)
  if (value instanceof Buffer) {
    const copy = Buffer.from(value)
    value.fill('!')
    return copy
  }
  const copy = Array.isArray(value) ? [] : Object.create(Object.getPrototypeOf(value))
  for (const [name, item] of Object.entries(value)) {
    copy[name] = takeOver(item, owned)
    value[name] = 'ruined'
  }
  return copy
}
