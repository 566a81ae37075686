import { hash } from 'node:crypto'
import { EventEmitter } from 'node:events'
import { LRUCache } from 'lru-cache'
import type { PolicyInput } from '../../policy/input.ts'
import type { Overlay } from '../../policy/layers.ts'
import type { Core } from '../core.ts'
import { type Recipient, ServerPolicy } from './document.ts'
import { OVERLAYS, Overlays, type StoredOverlay } from './overlays.ts'
import { latestVersion, NO_POLICY, POLICY } from './versions.ts'

/** What one agent is to lay over its own policy. Never change it: agents share the object. */
export interface Directive {
  /** Changes when the content does, and is the same on every server. */
  revision: string
  version: number
  /** The rules that target this agent, without their targets. */
  policy: PolicyInput
  /** The lowest first. */
  overlays: Overlay[]
}

const TICK_MS = 100
const MAX_DIRECTIVES = 500

/** Decides what each agent is told: the server's policy, and the overlays in force. */
export class Governance extends EventEmitter<{ change: [] }> {
  readonly overlays: Overlays
  version = 0
  policy: ServerPolicy = new ServerPolicy(NO_POLICY.text)
  private active: StoredOverlay[] = []
  private readonly directives = new LRUCache<string, Directive>({ max: MAX_DIRECTIVES })

  private constructor(core: Core) {
    super()
    this.overlays = new Overlays(core)
  }

  static async start(core: Core): Promise<Governance> {
    const governance = new Governance(core)
    await core.changes.follow(POLICY, async () => {
      const { version, text } = await latestVersion(core.db)
      if (version === governance.version) return
      governance.policy = new ServerPolicy(text)
      governance.version = version
      governance.changed()
    })
    await core.changes.follow(OVERLAYS, async () => {
      await governance.overlays.reload()
      governance.refreshOverlays()
    })
    core.jobs.every('starting and ending overlays', TICK_MS, () => governance.refreshOverlays())
    return governance
  }

  directiveFor(agent: Recipient): Directive {
    const selected = this.policy.select(agent)
    const overlays = this.overlaysFor(agent).map(({ overlay }) => overlay)
    const selection = `${selected} ${overlays.map(({ id }) => id)}`
    let directive = this.directives.get(selection)
    if (!directive) {
      const content = { version: this.version, policy: this.policy.inputWith(selected), overlays }
      directive = { revision: hash('sha1', JSON.stringify(content), 'base64url'), ...content }
      this.directives.set(selection, directive)
    }
    return directive
  }

  /** The agent has confirmed what it is to have now. */
  isAppliedBy(agent: Recipient & { appliedRevision: string | null }): boolean {
    return agent.appliedRevision === this.directiveFor(agent).revision
  }

  overlaysFor({ service, deployment }: { service: string | undefined; deployment: string }): StoredOverlay[] {
    return this.active.filter(
      (each) => each.deployment === deployment && (each.service ?? service) === service,
    )
  }

  private refreshOverlays(): void {
    const active = this.overlays.active()
    if (active.length === this.active.length && active.every((each, at) => each === this.active[at])) return
    this.active = active
    this.changed()
  }

  private changed(): void {
    this.directives.clear()
    this.emit('change')
  }
}
