import { setTimeout as sleep } from 'node:timers/promises'
import { connect } from '../../inspect/connect/connect.ts'
import { showKey, visible } from '../../inspect/text.ts'
import { type Key, parseKey, printKey, toArgument } from '../../redis/key.ts'
import { refuseBucket } from '../../structures/buckets/marker.ts'
import { patient, type Sender } from '../../structures/buckets/sender.ts'
import { planRemove, remove } from '../../structures/prune/remove.ts'
import { elementsOf, type Steering, type Survey } from '../../structures/prune/survey.ts'
import { planTrim, trim, trimmedName } from '../../structures/prune/trim.ts'
import { type ConnectionFlags, connectionOf } from '../connection.ts'
import { bar, count, size } from '../format.ts'
import { interruptible } from '../interrupt.ts'
import { LiveOutput } from '../terminal.ts'
import { senderOn } from './sender.ts'

/** Between batches, so that the server spends most of its time on other clients. */
const PAUSE_MS = 1
const REDRAW_MS = 100

interface Flags extends ConnectionFlags {
  export?: string
  yes?: boolean
  json?: boolean
}

interface Job {
  found: Survey
  /** How many elements go. */
  going: number
  /** Sentences of the plan. */
  plan: string[]
  /** Gives the sentence that says what was done. */
  run(steering: Steering): Promise<string>
}

const show = (key: Key): string => showKey(printKey(key))

export function removeCommand(url: string, name: string, flags: Flags): Promise<void> {
  return runJob(url, name, flags, async (sender, key) => {
    const plan = await planRemove(sender, key)
    if (!plan) return undefined
    const resumes = !plan.split && plan.sources.some(({ isAside }) => isAside)
    return {
      found: plan,
      going: plan.elements,
      plan: [
        resumes
          ? 'An interrupted run set it aside. That data will be deleted, and a newer key of the same name stays.'
          : `It will be deleted${plan.split ? `, with its ${plan.split.layout.current.buckets} buckets` : ''}.`,
      ],
      run: (steering) => remove(sender, key, plan, flags.export, steering).then(() => 'Removed.'),
    }
  })
}

export function trimCommand(
  url: string,
  name: string,
  flags: Flags & { keep: number; end?: string },
): Promise<void> {
  return runJob(url, name, flags, async (sender, key) => {
    const plan = await planTrim(sender, key, flags.keep, flags.end)
    if (!plan) return undefined
    const going = Math.max(0, plan.elements - plan.keep)
    const which = plan.type === 'list' ? `on the ${plan.end}` : plan.end
    return {
      found: plan,
      going,
      plan: [
        `The ${count(plan.elements - going)} ${which} will stay, and ${count(going)} will be deleted.`,
        ...(plan.groups > 0 ? [`Its ${plan.groups} consumer groups lose those entries, read or not.`] : []),
        ...(flags.export ? [`Replaying the export builds ${show(trimmedName(key))}.`] : []),
      ],
      async run(steering) {
        await trim(sender, key, plan, flags.export, steering)
        return `Trimmed. It has ${count(await elementsOf(sender, toArgument(key), plan.type))} elements.`
      },
    }
  })
}

function runJob(
  url: string,
  name: string,
  flags: Flags,
  plan: (sender: Sender, key: Key) => Promise<Job | undefined>,
): Promise<void> {
  return interruptible(async (signal) => {
    const key = parseKey(name)
    const say = (line: string): void => void (flags.json || console.log(line))
    const deployment = await connect(url, connectionOf(flags))
    const live = new LiveOutput(process.stderr)
    try {
      const sender = patient(senderOn(await deployment.client()))
      await refuseBucket(sender, key)
      const job = await plan(sender, key)
      if (job) {
        say(describe(key, job.found))
        for (const line of job.plan) say(line)
        if (flags.export) say(`What goes is saved to ${visible(flags.export)} first.`)
        const result = flags.yes && (await job.run({ signal, step: progress(live, job.going) }))
        live.draw([])
        say(result || 'Nothing was changed. Add --yes to go ahead.')
      } else say(`There is no key ${show(key)} in db ${deployment.db ?? 0}, so there is nothing to do.`)
      if (!flags.json) return
      const { type = 'none', elements = 0, bytes = null } = job?.found ?? {}
      const report = {
        key: printKey(key),
        type,
        elements,
        bytes,
        deletes: job?.going ?? 0,
        done: !!flags.yes,
      }
      console.log(JSON.stringify(report, null, 2))
    } finally {
      live.draw([])
      deployment.close()
    }
  })
}

function describe(key: Key, { type, elements, bytes }: Survey): string {
  const memory = bytes === null ? '' : `, about ${size(bytes)} in memory`
  return `${show(key)} is a ${visible(type)} of ${count(elements)} ${type === 'string' ? 'bytes' : 'elements'}${memory}.`
}

function progress(live: LiveOutput, total: number): Steering['step'] {
  let [done, drawnAt] = [0, 0]
  return (elements) => {
    done += elements
    if (performance.now() - drawnAt >= REDRAW_MS) {
      drawnAt = performance.now()
      live.draw([`${bar(done / total, 30).join('')} ${count(Math.min(done, total))} of ${count(total)}`])
    }
    return sleep(PAUSE_MS)
  }
}
