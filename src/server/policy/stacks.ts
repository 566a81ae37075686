import type { PolicyInput, RuleInput } from '../../policy/input.ts'
import { mergedRule } from '../../policy/layers.ts'
import { Policy } from '../../policy/policy.ts'
import type { Rule } from '../../policy/schema.ts'
import type { Key } from '../../redis/key.ts'
import type { Fleet } from '../fleet/fleet.ts'
import { placeOf, type TargetedRule } from './document.ts'
import type { Governance } from './governance.ts'
import type { StoredOverlay } from './overlays.ts'
import type { ExplainedLayer } from './schemas.ts'

export interface Layer extends Omit<ExplainedLayer, 'rule' | 'line'> {
  policy: Policy
  /** Of the server's policy: where each of the rules stands in its text. */
  targeted?: TargetedRule[]
}

/** The layers that some agents have, the lowest first. */
export interface Stack {
  service: string | undefined
  agents: number
  layers: Layer[]
}

const compiled = new WeakMap<object, Policy>()

function compile(source: object, input: PolicyInput): Policy {
  const policy = compiled.get(source) ?? new Policy(input)
  compiled.set(source, policy)
  return policy
}

/** An overlay that is not in force yet, to see what it would do. */
export function proposed(kind: Layer['kind'], rules: RuleInput[]): Layer {
  return { kind, name: `this ${kind}`, id: null, until: null, policy: new Policy({ rules }) }
}

/** The rule that an agent with these layers has for the key. */
export function ruleIn(layers: Layer[], key: Key): Rule | undefined {
  return mergedRule(
    layers.map(({ policy }) => policy),
    key,
  )
}

export function isBypassed(layers: Layer[]): boolean {
  return layers.reduce((on, { policy }) => (policy.input as PolicyInput).bypass ?? on, false)
}

/** Rebuilds, on the server, the layers that the agents of a deployment hold. */
export class Stacks {
  private readonly governance: Governance
  private readonly fleet: Fleet

  constructor(governance: Governance, fleet: Fleet) {
    this.governance = governance
    this.fleet = fleet
  }

  /** With no such agent connected, those that one would be given. */
  of(deployment: string, only?: string): Stack[] {
    const agents = this.fleet
      .agents()
      .filter((agent) => agent.deployment === deployment && agent.service === (only ?? agent.service))
    const services = new Set(agents.map(({ service }) => service))
    const serverLayers = new Map<string, Layer>()
    const above = (service: string | undefined, place: number): [Layer, ...Layer[]] => {
      const selected = this.governance.policy.selectAt(service, deployment, place)
      const server = serverLayers.get(String(selected)) ?? this.serverLayer(selected)
      serverLayers.set(String(selected), server)
      return [server, ...this.governance.overlaysFor({ service, deployment }).map(overlayLayer)]
    }
    const stacksAt = (service: string | undefined, places: number[]): Stack[] => {
      const stacks = new Map<Layer, Stack>()
      for (const place of places) {
        const layers = above(service, place)
        const stack = stacks.get(layers[0]) ?? { service, agents: 0, layers }
        stacks.set(layers[0], stack)
        stack.agents++
      }
      return [...stacks.values()]
    }

    if (agents.length === 0) {
      const targets = this.governance.policy.rules.map(({ target }) => target)
      const named =
        only === undefined ? [undefined, ...new Set(targets.flatMap(({ service }) => service ?? []))] : [only]
      const places = [...new Set([0, ...targets.map(({ share = 1 }) => share % 1)])]
      return named.flatMap((service) => stacksAt(service, places)).map((stack) => ({ ...stack, agents: 0 }))
    }
    return [...services].flatMap((service) => {
      const places = agents.filter((agent) => agent.service === service).map(({ id }) => placeOf(id))
      const owns = this.ownLayers(deployment, service)
      return stacksAt(service, places).flatMap((stack) => {
        if (owns.length === 0) return [stack]
        // The fleet counts the agents of each own policy, so where a share divides them too this is an estimate.
        return owns.map(({ agents, layer }) => ({
          service,
          agents: Math.max(1, Math.round((agents * stack.agents) / places.length)),
          layers: [layer, ...stack.layers],
        }))
      })
    })
  }

  private serverLayer(selected: number[]): Layer {
    const { policy, version } = this.governance
    return {
      kind: 'server',
      name: `the server's policy, version ${version}`,
      id: null,
      until: null,
      policy: new Policy(policy.inputWith(selected)),
      targeted: selected.map((index) => policy.rules[index] as TargetedRule),
    }
  }

  private ownLayers(deployment: string, service: string): { agents: number; layer: Layer }[] {
    return this.fleet.ownPolicies(deployment, service).map(({ agents, policy }) => {
      const layer = { kind: 'own', name: "the application's own policy", id: null, until: null } as const
      try {
        return { agents, layer: { ...layer, policy: compile(policy, policy) } }
      } catch {
        // An agent of a later release may use a field that this server does not know.
        return {
          agents,
          layer: { ...layer, name: `${layer.name}, which this server cannot read`, policy: new Policy({}) },
        }
      }
    })
  }
}

function overlayLayer({ source, label, id, until, overlay }: StoredOverlay): Layer {
  return { kind: source, name: label, id, until, policy: compile(overlay, { rules: overlay.rules }) }
}
