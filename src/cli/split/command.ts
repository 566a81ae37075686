import { HeatsinkError } from '../../base/errors.ts'
import { connect, type Deployment } from '../../inspect/connect/connect.ts'
import { showKey } from '../../inspect/text.ts'
import { type Key, MAX_KEY_LENGTH, parseKey, printKey } from '../../redis/key.ts'
import { slotOf } from '../../redis/slots.ts'
import { refuseBucket } from '../../structures/buckets/marker.ts'
import type { Sender } from '../../structures/buckets/sender.ts'
import { invalid } from '../../structures/shared/checks.ts'
import { clientSender } from '../../structures/split/client-sender.ts'
import { type Plan, planSplit, serves } from '../../structures/split/plan.ts'
import { restoreMarker, split } from '../../structures/split/splitter.ts'
import { type ConnectionFlags, connectionOf } from '../connection.ts'
import { size } from '../format.ts'
import { interruptible } from '../interrupt.ts'
import { watchPlainClients } from './plain-clients.ts'
import { layoutName, membersOf, planLines, progressOn, watchLines } from './text.ts'

const UNCHANGED = 'Nothing was changed. Add --yes to go ahead.'

interface Flags extends ConnectionFlags {
  buckets?: number
  reverse?: boolean
  restore?: boolean
  yes?: boolean
  rate?: number
  throttle: boolean
  force?: boolean
  duration: number
  json?: boolean
}

interface Run {
  deployment: Deployment
  sender: Sender
  key: Key
  /** The key as it is shown. */
  name: string
  flags: Flags
  signal: AbortSignal
  say(...lines: string[]): void
}

export function splitCommand(url: string, given: string, flags: Flags): Promise<void> {
  return interruptible(async (signal) => {
    const key = parseKey(given)
    if (key.length > MAX_KEY_LENGTH)
      throw invalid(`The key must be at most ${MAX_KEY_LENGTH} characters; rename it`)
    const deployment = await connect(url, connectionOf(flags))
    try {
      const sender = clientSender(await deployment.client())
      await refuseBucket(sender, key)
      const say = (...lines: string[]): void => void (flags.json || console.log(lines.join('\n')))
      const run = { deployment, sender, key, name: showKey(printKey(key)), flags, signal, say }
      const report = await (flags.restore ? restore(run) : planAndSplit(run))
      if (flags.json)
        console.log(JSON.stringify({ key: printKey(key), ...report, done: !!flags.yes }, null, 2))
    } finally {
      deployment.close()
    }
  })
}

async function restore({ sender, key, name, flags, say }: Run): Promise<object> {
  const lost = await restoreMarker(sender, key, !flags.yes)
  if (!lost) say(`${name} has not lost a marker, so there is nothing to do.`)
  else if (flags.yes) say(`The marker of ${name} is back.`)
  else say(`${name} has lost its marker, which will be put back.`, UNCHANGED)
  return { markerLost: lost, changed: lost && !!flags.yes }
}

async function planAndSplit(run: Run): Promise<object> {
  const { deployment, sender, key, name, flags, signal, say } = run
  const hosts = await Promise.all(
    deployment.shards.map(async ({ primary, slots }) => ({
      address: primary.address,
      slots,
      memory: await primary.info('memory'),
    })),
  )
  const plan = await planSplit(sender, key, flags.reverse ? null : flags.buckets, hosts)
  say(...planLines(name, plan))
  if (flags.yes) return { ...plan, ...(await carryOut(run, plan)) }

  const nodes = deployment.shards
    .filter(({ slots }) => serves(slots, slotOf(key)))
    .flatMap((it) => [it.primary, ...it.replicas])
  const watch =
    plan.to === null
      ? undefined
      : await watchPlainClients(nodes, deployment.db ?? 0, key, flags.duration, signal)
  say(...(watch ? watchLines(watch) : []), plan.from === plan.to ? 'It already has that layout.' : UNCHANGED)
  return { ...plan, plainClients: watch?.clients ?? [], skipped: watch?.skipped ?? [] }
}

async function carryOut({ sender, key, name, flags, signal, say }: Run, plan: Plan): Promise<object> {
  const short = plan.headroom.find(({ enough }) => enough === false)
  if (short && !plan.resumes && !flags.force) {
    throw new HeatsinkError(
      'OUT_OF_RANGE',
      `${short.node} needs about ${size(short.neededBytes ?? 0)} for the copy and has ${size(short.freeBytes ?? 0)} free, so nothing was changed. Make room, or add --force`,
    )
  }
  const progress = progressOn(process.stderr, plan.members)
  const rate = flags.throttle ? flags.rate : Number.POSITIVE_INFINITY
  try {
    const result = await split(sender, key, {
      buckets: plan.to,
      rate,
      signal,
      onProgress: progress.show,
    }).finally(progress.end)
    const verified = result.verified === null ? '' : `, with ${membersOf(plan, result.verified)} verified`
    say(result.changed ? `Done: ${name} is in ${layoutName(plan.to)}${verified}.` : 'Already done.')
    return result
  } catch (error) {
    if (signal.aborted)
      console.error(
        'Stopped. The key still works through the sink. Run the command again to resume, or with --reverse to undo it.',
      )
    throw error
  }
}
