import { randomUUID } from 'node:crypto'
import { hostname } from 'node:os'
import manifest from '../../package.json' with { type: 'json' }
import type { Clock } from '../base/clock.ts'
import type { Random } from '../base/random.ts'
import type { Engine } from '../engine/engine.ts'
import type { ServerStatus } from '../engine/report-types.ts'
import type { Warning, Warnings } from '../engine/warnings.ts'
import type { Policy } from '../policy/policy.ts'
import { Connection } from './connection.ts'
import { Directives } from './directives.ts'
import type { ServerSettings } from './options.ts'
import { shareable } from './own-policy.ts'
import { MAX_NAME_LENGTH, MAX_NODES, PROTOCOL } from './protocol.ts'
import { Reporter } from './reporter.ts'
import { brief } from './rows.ts'
import type { DirectiveMessage, ToAgent } from './to-agent.ts'
import type { Hello, Report, ToServer } from './to-server.ts'
import { type KeyLoaders, Warming } from './warming.ts'

const SCAN_MS = 50
const REPORT_MS = 1000
/** Advice that has not been renewed for this long no longer describes the fleet. */
const ADVICE_MS = 10_000
/** These quote the application's own policy, where there may be a value or a hidden name. */
const QUOTING = ['policy-refused', 'rule-unreachable']

export interface AgentHost {
  kind: Hello['kind']
  /** Agents with the same are given the same directive. */
  cohort?: string | undefined
  clock: Clock
  random: Random
  /** For the agent's own. */
  warnings: Warnings
  loaders?: KeyLoaders
  engines(): Engine[]
  /** The addresses of the primaries. */
  nodes(): string[]
  /** May throw to refuse it. */
  setPolicy(policy: Policy): void
  /** The server has sent a directive. */
  directed?: ((directive: DirectiveMessage) => void) | undefined
}

/** One attached client or proxy worker, as `heatsink serve` knows it. All of its work is on a timer. */
export class Agent {
  private readonly id: string = randomUUID()
  private readonly settings: ServerSettings
  private readonly host: AgentHost
  private readonly connection: Connection
  private readonly directives: Directives
  private readonly reporter: Reporter
  private readonly warming: Warming
  private readonly stopTicking: () => void
  /** What this connection has been told, by type of message. */
  private readonly said = new Map<string, string>()
  private deployment: string | null = null
  private reportAt = 0
  private advisedAt: number | undefined

  constructor(settings: ServerSettings, own: Policy, host: AgentHost) {
    const { clock, random, warnings, engines } = host
    this.settings = settings
    this.host = host
    this.directives = new Directives(own, host.setPolicy)
    this.reporter = new Reporter(engines, random)
    this.warming = new Warming(engines, host.loaders, () => this.sayStatus())
    this.connection = new Connection(settings, {
      clock,
      random,
      warnings,
      opened: () => {
        this.said.clear()
        this.sayHello()
      },
      received: (message) => this.receive(message),
    })
    this.stopTicking = clock.every(SCAN_MS, () => this.tick())
    this.tick()
  }

  /** Throws, and changes nothing, if the host refuses it. */
  setOwnPolicy(own: Policy): void {
    this.directives.setOwn(own, this.host.clock.now())
    this.changed()
  }

  /** Takes a directive that another agent of the cohort was sent, unless this one has the server's own word. */
  adopt(directive: DirectiveMessage): void {
    if (!this.isConnected) this.direct(directive)
  }

  status(): ServerStatus {
    const { applied, overlays } = this.directives
    return {
      id: this.id,
      state: this.connection.state,
      deployment: this.deployment,
      policyVersion: applied?.version ?? null,
      overlays: overlays.map(({ id }) => id),
    }
  }

  close(): void {
    this.stopTicking()
    this.connection.close()
  }

  /** From the first directive on. Nothing with a name leaves before, since the directive may hide it. */
  private get isConnected(): boolean {
    return this.connection.state === 'connected'
  }

  private tick(): void {
    const { directives, connection, reporter } = this
    const now = this.host.clock.now()
    try {
      if (directives.expire(now)) this.changed()
      if (this.advisedAt !== undefined && now - this.advisedAt > ADVICE_MS) {
        this.advisedAt = undefined
        reporter.advise([], now)
      }
      this.warming.tick(now)
      if (this.said.size > 0 || this.settings.deployment || this.nodes().length > 0) connection.tick(now)
      const keys = reporter.jumps(now)
      if (!this.isConnected) return
      if (now >= this.reportAt) this.report(now)
      else if (keys.length > 0 && directives.mayName) connection.send({ type: 'jump', keys })
    } catch (error) {
      connection.failed(error as Error)
    }
  }

  private receive(message: ToAgent): void {
    const now = this.host.clock.now()
    if (message.type === 'advice') {
      this.advisedAt = now
      this.reporter.advise(message.keys, now)
      return
    }
    const first = !this.said.has('status')
    this.direct(message)
    this.host.directed?.(message)
    if (!first) return
    this.report(now)
    // A fleet that reconnects together must not report together ever after.
    this.reportAt = now + REPORT_MS * (0.5 + this.host.random() / 2)
  }

  private direct(directive: DirectiveMessage): void {
    this.deployment = directive.deployment
    this.directives.direct(directive, this.host.clock.now())
    this.changed()
  }

  private changed(): void {
    const { own, inForce, refusal, overlays, mayName } = this.directives
    const { warnings, clock } = this.host
    if (refusal === undefined) warnings.withdraw('directive-refused')
    else {
      warnings.raiseOnce({
        code: 'directive-refused',
        message: `The server's policy cannot be applied here. ${refusal}`,
        remedy:
          'Change it on the server, or target it at other services. Until then the one before stays in force.',
      })
    }
    this.warming.set(overlays)
    this.warming.tick(clock.now())
    this.sayStatus()
    if (this.isConnected && mayName) this.say({ type: 'own', policy: shareable(own, inForce) })
  }

  private report(now: number): void {
    const { inForce, mayName } = this.directives
    this.reportAt = now + REPORT_MS
    const report = this.reporter.report(inForce.settings, now)
    this.connection.send(mayName ? report : nameless(report))
    this.sayHello()
    this.sayStatus()
  }

  private nodes(): string[] {
    return this.host
      .nodes()
      .filter((node) => node !== 'unassigned')
      .slice(0, MAX_NODES)
  }

  private sayHello(): void {
    const { id, settings, host } = this
    this.say({
      type: 'hello',
      protocol: PROTOCOL,
      id,
      cohort: host.cohort ?? id,
      kind: host.kind,
      service: settings.service ?? (host.kind === 'proxy' ? 'proxy' : 'app'),
      deployment: settings.deployment,
      host: hostname().slice(0, MAX_NAME_LENGTH) || 'unknown',
      pid: process.pid,
      version: manifest.version,
      nodes: this.nodes(),
    })
  }

  private sayStatus(): void {
    if (!this.isConnected) return
    const { applied, refusal } = this.directives
    const raised = [this.host, ...this.host.engines()].flatMap(({ warnings }) => warnings.list())
    this.say({
      type: 'status',
      appliedVersion: applied?.version ?? null,
      appliedRevision: applied?.revision ?? null,
      refusal: refusal === undefined ? null : brief(refusal),
      warnings: [...new Map(raised.map((warning) => [warning.code, forServer(warning)])).values()],
      warm: this.warming.results(),
    })
  }

  /** Sends it unless it is what the server was told last. */
  private say(message: ToServer): void {
    const text = JSON.stringify(message)
    if (this.said.get(message.type) !== text && this.connection.send(message))
      this.said.set(message.type, text)
  }
}

function forServer({ code, message, remedy }: Warning): Warning {
  if (!QUOTING.includes(code)) return { code, message: brief(message), remedy: brief(remedy) }
  return {
    code,
    message: code === 'policy-refused' ? 'Its policy file was refused.' : 'One of its rules can never apply.',
    remedy: "The application's own log, or sink.stats().warnings, has the details.",
  }
}

function nameless(report: Report): Report {
  const { loads } = report.health
  return {
    ...report,
    keys: [],
    templates: [],
    health: { ...report.health, loads: loads && { ...loads, templates: [] } },
  }
}
