import { HeatsinkError } from '../../base/errors.ts'
import { secretFromEnv } from '../../base/secret.ts'
import { DrillRun } from '../../drill/drill.ts'
import type { Check, DrillPlan, DrillReport } from '../../drill/report.ts'
import { showKey, visible } from '../../inspect/text.ts'
import type { Session } from '../../server/access/schemas.ts'
import { type ConnectionFlags, connectionOf, EXIT } from '../connection.ts'
import { count } from '../format.ts'
import { interruptible } from '../interrupt.ts'
import { ServerClient } from '../server-client.ts'
import type { ServerFlags } from '../server-options.ts'
import { painterFor } from '../terminal.ts'

interface Flags extends ConnectionFlags, ServerFlags {
  campaign?: string
  deployment?: string
  rate: number
  agents: number
  budget: number
  yes?: boolean
}

const STYLES = { fired: 'green', failed: 'red', skipped: 'dim' } as const

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`

export function drill(url: string, flags: Flags): Promise<void> {
  return interruptible(async (signal) => {
    const say = (line: string): void => void (flags.json || console.log(line))
    const server = new ServerClient(flags)
    const run = new DrillRun({
      url,
      connection: connectionOf(flags),
      server,
      agentToken: await agentTokenFor(server),
      deployment: flags.deployment,
      campaign: flags.campaign,
      perSec: flags.rate,
      agents: flags.agents,
      budgetMs: flags.budget,
    })
    const plan = await run.plan()
    for (const line of planLines(plan)) say(line)
    let report: DrillReport | undefined
    if (flags.yes) {
      const onLeftover = (message: string): void => console.error(`warning: ${visible(message)}`)
      report = await run.run(plan, { signal, onCheck: (check) => say(checkLine(check)), onLeftover })
      if (!report.passed && !signal.aborted) process.exitCode = EXIT.findings
    }
    say(report ? verdictOf(report) : 'No read was sent. Add --yes to go ahead.')
    if (flags.json) console.log(JSON.stringify({ ...(report ?? plan), done: report !== undefined }, null, 2))
  })
}

async function agentTokenFor(server: ServerClient): Promise<string> {
  const { role } = await server.get<Session>('/api/session')
  const token = secretFromEnv('HEATSINK_AGENT_TOKEN') ?? (role === 'admin' ? server.token : undefined)
  if (token !== undefined && (role === 'admin' || role === 'operator')) return token
  throw new HeatsinkError(
    'DENIED',
    "A drill needs the admin token in HEATSINK_TOKEN, or an operator's there and an agent's in HEATSINK_AGENT_TOKEN.",
  )
}

function planLines({ url, campaign, keys, perSec, agents, budgetMs }: DrillPlan): string[] {
  return [
    `The drill sends ${count(perSec * keys.length)} reads a second from ${agents} clients to ${visible(url)}, for up to ${seconds(budgetMs)}.`,
    campaign === null
      ? 'It writes a scratch key to read, and deletes it afterwards.'
      : `It reads these keys of ${visible(campaign)}, and changes none: ${keys.map(showKey).join(', ')}`,
    'Its alert goes to every channel of the deployment, marked as a drill.',
    '',
  ]
}

function checkLine({ name, outcome, atMs, detail }: Check): string {
  const when = atMs === null ? '' : `at ${seconds(atMs)}`
  return `${name.padEnd(10)} ${painterFor(process.stdout)(STYLES[outcome], outcome.padEnd(8))} ${when.padEnd(11)} ${visible(detail)}`
}

function verdictOf({ passed, checks, elapsedMs, budgetMs, reads }: DrillReport): string {
  const failed = checks.filter(({ outcome }) => outcome === 'failed').map(({ name }) => name)
  const took = `${seconds(elapsedMs)} of the ${seconds(budgetMs)} allowed, with ${count(reads)} reads`
  return passed ? `\nPassed in ${took}.` : `\nFailed: ${failed.join(', ')}. It took ${took}.`
}
