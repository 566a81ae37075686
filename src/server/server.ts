import type { AddressInfo } from 'node:net'
import { hostname } from 'node:os'
import type { Logger } from 'pino'
import manifest from '../../package.json' with { type: 'json' }
import { type Clock, systemClock } from '../base/clock.ts'
import { HeatsinkError } from '../base/errors.ts'
import type { Random } from '../base/random.ts'
import { type Address, printAddress } from '../inspect/connect/url.ts'
import { Access } from './access/access.ts'
import { serveAudit } from './access/audit.ts'
import { serveSessions } from './access/sessions.ts'
import { generateAdminToken, serveTokens } from './access/tokens.ts'
import type { Core } from './core.ts'
import { Api } from './http/api.ts'
import { createApp } from './http/app.ts'
import { serveConsole } from './http/console.ts'
import { serveOpenApi } from './http/openapi.ts'
import { serveStatus } from './http/status.ts'
import { Jobs } from './jobs.ts'
import { type Parts, startParts } from './parts.ts'
import { Peers } from './peers.ts'
import { Changes } from './storage/changes.ts'
import { openDatabase, type Storage } from './storage/open.ts'
import { Retention } from './storage/retention.ts'

export interface ServerOptions {
  listen: Address
  storage: Storage
  log: Logger
  /** Holds every role. Without it, one is generated on the first start. */
  adminToken?: string
  publicUrl?: string
  retentionMs?: number
  /** Holds the built console. Default: the package's own. */
  consoleFolder?: string
  /** Unix milliseconds. */
  clock?: Clock
  random?: Random
}

export interface Server {
  url: string
  /** Set when this start generated the admin token. It cannot be shown again. */
  generatedToken: string | undefined
  core: Core
  parts: Parts
  stop(): Promise<void>
}

const DEFAULT_RETENTION_MS = 90 * 86_400_000
const DRAIN_MS = 3000
const wallClock: Clock = { now: Date.now, every: systemClock.every }

export async function startServer(options: ServerOptions): Promise<Server> {
  const { listen, log, adminToken, clock = wallClock, random = Math.random } = options
  const db = await openDatabase(options.storage)
  const app = createApp(log)
  const jobs = new Jobs(clock, log)
  const peers = new Peers(db, jobs)
  const access = new Access(db, clock, adminToken)
  let url = ''
  const core: Core = {
    db,
    clock,
    random,
    log,
    jobs,
    peers,
    access,
    changes: new Changes(db, jobs),
    retention: new Retention(options.retentionMs ?? DEFAULT_RETENTION_MS, jobs, peers),
    api: new Api(app, access),
    publicUrl: () => options.publicUrl ?? url,
  }
  const stop = async (): Promise<void> => {
    const impatience = setTimeout(() => app.server.closeAllConnections(), DRAIN_MS)
    await Promise.all([jobs.stop(), app.close()])
    clearTimeout(impatience)
    await jobs.run('leaving', () => peers.leave())
    await jobs.idle()
    await db.destroy()
  }

  try {
    await core.changes.follow('tokens', () => access.reload())
    serveStatus(core, manifest.version)
    serveOpenApi(core.api, manifest.version)
    serveSessions(core)
    serveTokens(core)
    serveAudit(core)
    serveConsole(app, options.consoleFolder)
    const parts = await startParts(core)
    await app.listen(listen).catch(({ code, message }) => {
      throw new HeatsinkError(
        'INVALID_ARGUMENT',
        `Cannot listen on ${printAddress(listen)}: ${code ?? message}`,
      )
    })
    const address = printAddress({ host: listen.host, port: (app.server.address() as AddressInfo).port })
    url = `http://${address}`
    await peers.join(`${hostname()} ${address}`)
    // Last, so that a start that fails does not use up the only showing.
    const generatedToken = adminToken ? undefined : await generateAdminToken(core)
    return { url, generatedToken, core, parts, stop }
  } catch (error) {
    await stop()
    throw error
  }
}
