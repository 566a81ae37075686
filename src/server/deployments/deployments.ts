import { EventEmitter } from 'node:events'
import { noop } from '../../base/noop.ts'
import { type Actor, SERVER } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import type { Audited } from '../storage/changes.ts'
import type { Db } from '../storage/tables.ts'
import { describe, type Entry, newEntry, readEntries, saveEntry, sharing, unknownTo } from './entries.ts'
import type { Deployment, DeploymentChange, NewDeployment } from './schemas.ts'
import { separated, type Target, targetFor, tryConnection } from './target.ts'

type Author = Pick<Actor, 'name'>
type Entries = Map<string, Entry>

/** Who an agent says that its Redis is. */
export interface Introduction {
  name?: string
  nodes: string[]
}

const TOPIC = 'deployments'
const MAX_DEPLOYMENTS = 500
/** The oldest are forgotten first. */
const MAX_AGENT_NODES = 2000
const NAMES_IN_AN_ERROR = 10

/** The Redis deployments that the server knows: registered by an operator, or named by their agents. */
export class Deployments extends EventEmitter<{ change: [] }> {
  private readonly core: Core
  private entries: Entries = new Map()
  private described: Deployment[] = []
  private readonly erasers: ((db: Db, name: string) => Promise<unknown>)[] = []
  /** A thousand agents that start together cost one write: those behind the first find it done. */
  private turn: Promise<unknown> = Promise.resolve()

  private constructor(core: Core) {
    super()
    this.core = core
  }

  static async start(core: Core): Promise<Deployments> {
    const deployments = new Deployments(core)
    await core.changes.follow(TOPIC, async () => {
      deployments.entries = await readEntries(core.db)
      deployments.described = [...deployments.entries.values()].map(describe)
      deployments.emit('change')
    })
    return deployments
  }

  /** Oldest first. */
  list(): Deployment[] {
    return this.described
  }

  get(name: string): Deployment | undefined {
    return this.described.find((each) => each.name === name)
  }

  /** The deployment that a request means. */
  named(name: string | undefined): string {
    const names = [...this.entries.keys()]
    if (name === undefined ? names.length === 1 : this.entries.has(name)) return name ?? (names[0] as string)
    if (names.length === 0)
      throw new ApiError(
        'NOT_FOUND',
        'There is no deployment yet. Connect an agent, or register a Redis URL.',
      )
    const shown = names.slice(0, NAMES_IN_AN_ERROR).map((each) => JSON.stringify(each))
    const known = shown.join(', ') + (names.length > shown.length ? ' and more' : '')
    if (name === undefined) throw new ApiError('INVALID_ARGUMENT', `Give deployment, one of ${known}.`)
    throw new ApiError('NOT_FOUND', `No deployment is named ${JSON.stringify(name)}. There is ${known}.`)
  }

  /** Undefined unless a URL is registered. */
  targetOf(name: string): Target | undefined {
    const entry = this.entries.get(name)
    return entry?.connection ? targetFor(entry.connection, entry.foundNodes) : undefined
  }

  /** The name for an agent: its own, or that of the deployment with one of its nodes, or its lowest address. */
  async resolve(agent: Introduction): Promise<string> {
    const settled = (): string | undefined => {
      const entry = entryFor(this.entries, agent)
      return entry && newNodes(this.entries, entry, agent).length === 0 ? entry.name : undefined
    }
    const known = settled()
    if (known !== undefined) return known
    const name = this.turn.then(() => settled() ?? this.learn(agent))
    this.turn = name.catch(noop)
    return name
  }

  /** Records the addresses that are behind the URL now. */
  async found(name: string, url: string, foundNodes: string[]): Promise<void> {
    if (String(this.entries.get(name)?.foundNodes) === String(foundNodes)) return
    await this.commit(SERVER, async (db, entries) => {
      const entry = entries.get(name)
      if (entry?.connection?.url === url) await saveEntry(db, { ...entry, foundNodes })
      return { name }
    })
  }

  async register(actor: Author, input: NewDeployment): Promise<Deployment> {
    const connection = separated(input.connection)
    const foundNodes = await tryConnection(connection)
    const name = await this.commit(actor, async (db, entries) => {
      const entry = this.entryOrNew(entries, { name: input.name, nodes: foundNodes })
      if (entry.connection)
        throw new ApiError(
          'CONFLICT',
          `${JSON.stringify(entry.name)} is registered already. Change it instead.`,
        )
      refuseDouble(entries, entry, foundNodes)
      await saveEntry(db, {
        ...entry,
        connection,
        foundNodes,
        schedule: { ...entry.schedule, ...input.schedule },
      })
      const summary = `registered ${connection.url} as ${entry.name}`
      return { name: entry.name, audit: { action: 'deployment.register', summary } }
    })
    return this.describe(name)
  }

  /** A new connection takes nothing from the old one, so a stored password never goes to another address. */
  async change(actor: Author, name: string, input: DeploymentChange): Promise<Deployment> {
    this.named(name)
    const connection = input.connection && separated(input.connection)
    const foundNodes = connection ? await tryConnection(connection) : []
    await this.commit(actor, async (db, entries) => {
      const entry = existing(entries, name)
      refuseDouble(entries, entry, foundNodes)
      await saveEntry(db, {
        ...entry,
        ...(connection !== undefined && { connection, foundNodes }),
        schedule: { ...entry.schedule, ...input.schedule },
      })
      const changes = [
        connection && `connected ${name} to ${connection.url}`,
        connection === null && `forgot the URL of ${name}`,
        input.schedule && `changed the schedule of ${name}`,
      ]
      const summary = changes.filter(Boolean).join(' and ')
      return { name, audit: summary ? { action: 'deployment.change', summary } : undefined }
    })
    return this.describe(name)
  }

  async remove(actor: Author, name: string): Promise<void> {
    await this.commit(actor, async (db, entries) => {
      existing(entries, name)
      await db.deleteFrom('deployments').where('name', '=', name).execute()
      for (const erase of this.erasers) await erase(db, name)
      return { name, audit: { action: 'deployment.remove', summary: `removed the deployment ${name}` } }
    })
  }

  /** `erase` runs in the transaction that removes a deployment. */
  onRemove(erase: (db: Db, name: string) => Promise<unknown>): void {
    this.erasers.push(erase)
  }

  private describe(name: string): Deployment {
    return describe(existing(this.entries, name))
  }

  private learn(agent: Introduction): Promise<string> {
    return this.commit(SERVER, async (db, entries) => {
      const entry = this.entryOrNew(entries, agent)
      const agentNodes = [...entry.agentNodes, ...newNodes(entries, entry, agent)].slice(-MAX_AGENT_NODES)
      await saveEntry(db, { ...entry, agentNodes })
      const { name } = entry
      const audit = {
        action: 'deployment.discover',
        summary: `learned of the deployment ${name} from an agent`,
      }
      return { name, audit: entries.has(name) ? undefined : audit }
    })
  }

  private entryOrNew(entries: Entries, agent: Introduction): Entry {
    const entry = entryFor(entries, agent)
    if (entry) return entry
    if (entries.size >= MAX_DEPLOYMENTS)
      throw new ApiError('TOO_LARGE', `There are ${MAX_DEPLOYMENTS} deployments already. Remove some.`)
    return newEntry(agent.name ?? lowest(agent.nodes), this.core.clock.now())
  }

  private async commit(
    actor: Author,
    write: (db: Db, entries: Entries) => Promise<{ name: string; audit?: Audited }>,
  ): Promise<string> {
    const { name } = await this.core.changes.commit({
      topic: TOPIC,
      actor,
      write: async (db) => write(db, await readEntries(db)),
      audit: ({ name, audit }) => audit && { ...audit, deployment: name },
    })
    return name
  }
}

function lowest(nodes: string[]): string {
  return nodes.toSorted(new Intl.Collator('en', { numeric: true }).compare)[0]?.slice(0, 200) ?? 'default'
}

function entryFor(entries: Entries, { name, nodes }: Introduction): Entry | undefined {
  if (name !== undefined) return entries.get(name)
  return sharing(entries, nodes)[0] ?? entries.get(lowest(nodes))
}

/** An agent that gives no name takes no address from another deployment. */
function newNodes(entries: Entries, entry: Entry, { name, nodes }: Introduction): string[] {
  const unknown = unknownTo(entry, nodes.slice(0, MAX_AGENT_NODES / 2))
  return name === undefined ? unknown.filter((node) => sharing(entries, [node]).length === 0) : unknown
}

function existing(entries: Entries, name: string): Entry {
  const entry = entries.get(name)
  if (!entry) throw new ApiError('NOT_FOUND', `No deployment is named ${JSON.stringify(name)}.`)
  return entry
}

/** One Redis under two names would have its agents under one, and its nodes and findings under the other. */
function refuseDouble(entries: Entries, entry: Entry, foundNodes: string[]): void {
  // Many a Sentinel calls its primary "mymaster", so only addresses prove that two are one.
  const owners = sharing(
    entries,
    foundNodes.filter((node) => !node.startsWith('sentinel:')),
  )
  const other = owners.find((each) => each !== entry && (each.connection || !owners.includes(entry)))
  if (!other) return
  const name = JSON.stringify(other.name)
  throw new ApiError(
    'CONFLICT',
    other.connection
      ? `This Redis is registered already, as ${name}.`
      : `Agents know this Redis as ${name}. Register it under that name, or leave the name out.`,
  )
}
