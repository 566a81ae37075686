import type { AgentInfo, DeploymentView, OwnPolicy } from './schemas.ts'

/** What the agents of all servers see. Routes: GET /api/hot-keys, /api/templates and /api/agents. */
export class Fleet {
  /** Undefined while the deployment has no agent. */
  view(_deployment: string): DeploymentView | undefined {
    return undefined
  }

  agents(): AgentInfo[] {
    return []
  }

  /** The distinct ones, the commonest first. */
  ownPolicies(_deployment: string, _service?: string): OwnPolicy[] {
    return []
  }
}
