import type { TemplateInference } from '../../detect/infer-template.ts'
import { printKey } from '../../redis/key.ts'
import {
  addToGroup,
  type GroupHeat,
  type Heat,
  hottestFirst,
  type KeyHeat,
  type LiveSource,
  type Load,
  type Method,
  sourceOf,
} from './heat.ts'
import { SAMPLE } from './monitor.ts'

/** What a source cannot see is `null`, never zero. */
export interface Traffic {
  /** Of all the traffic, from 0 to 1. */
  share: number
  perSec: number | null
  readsPerSec: number | null
  writesPerSec: number | null
  bytesPerSec: number | null
}

export interface TopKey extends Traffic {
  key: string
  template: string
  db: number | null
  node: string | null
  /** The commands that named it, most frequent first. */
  commands: string[]
  /** The LFU counter, from 0 to 255. */
  frequency: number | null
  /** From a proxy: the clients that use it most, each with its share from 0 to 1. */
  clients?: { client: string; share: number }[]
}

export interface TopTemplate extends Traffic {
  template: string
}

export interface TopReport {
  /** `mixed` where nodes differ. */
  source: LiveSource | 'log' | 'proxy' | 'mixed'
  /** What measuring cost the servers, and what it cannot see. */
  cost: string
  /** The time that the figures cover. */
  seconds: number
  /** False if a node could not be measured, or lines of a log could not be read. */
  complete: boolean
  /** Hottest first. */
  hotKeys: TopKey[]
  templates: TopTemplate[]
  nodes: { node: string; source: LiveSource; share: number }[]
  notes: string[]
}

export interface Measured {
  node: string | null
  heat: Heat
}

const COSTS: Record<Method, string> = {
  'redis-hotkeys':
    'HOTKEYS tracks every command for a little CPU. It ranks keys by CPU time, and does not count reads or writes.',
  'valkey-hotkeys':
    'HOTKEYS reads what the server already samples, at no further cost. It does not tell reads from writes.',
  monitor:
    'MONITOR can halve the throughput of a busy node while it runs: once a second, for at most ' +
    `${SAMPLE.shareOfRound * 1000} ms, ${SAMPLE.commands} commands or ${SAMPLE.bytes / 1024 ** 2} MB.`,
  lfu:
    'LFU counters are read with SCAN and OBJECT FREQ, a part of the keys each second. They are logarithmic ' +
    'and show the last minutes, not the current rate.',
}

export const rounded = (value: number) => (value < 100 ? Number(value.toPrecision(3)) : Math.round(value))

export const commandsOf = ({ commands }: KeyHeat) =>
  [...commands].sort((a, b) => b[1] - a[1]).map(([name]) => name.toUpperCase())

function trafficOf(load: Load, total: number, methods: Method[]): Traffic {
  const seenBy = (value: number, ...able: Method[]) =>
    methods.every((method) => able.includes(method)) ? rounded(value) : null
  return {
    share: rounded(Math.min(load.accesses / total || 0, 1)),
    perSec: seenBy(load.accesses, 'monitor', 'valkey-hotkeys'),
    readsPerSec: seenBy(load.reads, 'monitor'),
    writesPerSec: seenBy(load.writes, 'monitor'),
    bytesPerSec: seenBy(load.bytes, 'redis-hotkeys'),
  }
}

export function reportOf(measured: Measured[], limit: number, inference: TemplateInference): TopReport {
  const total = measured.reduce((sum, { heat }) => sum + heat.accesses, 0)
  const methods = [...new Set(measured.map(({ heat }) => heat.method))]
  const [source = 'mixed', other] = new Set(methods.map(sourceOf))
  const keys = measured.flatMap(({ node, heat }) =>
    heat.keys.slice(0, limit).map((key) => ({ ...key, node, method: heat.method })),
  )
  const templates = new Map<string, GroupHeat>()
  for (const { heat } of measured)
    for (const group of heat.templates) addToGroup(templates, group.name, group)
  return {
    source: other ? 'mixed' : source,
    cost: methods.map((method) => COSTS[method]).join(' '),
    seconds: rounded(Math.max(0, ...measured.map(({ heat }) => heat.ms / 1000))),
    complete: true,
    hotKeys: hottestFirst(keys)
      .slice(0, limit)
      .map((heat) => ({
        key: printKey(heat.key),
        template: printKey(inference.infer(heat.key)),
        db: heat.db ?? null,
        node: heat.node,
        ...trafficOf(heat, total, [heat.method]),
        commands: commandsOf(heat),
        frequency: heat.frequency ?? null,
      })),
    templates: hottestFirst(templates.values())
      .slice(0, limit)
      .map((group) => ({ template: printKey(group.name), ...trafficOf(group, total, methods) })),
    nodes: measured.flatMap(({ node, heat }) =>
      node ? { node, source: sourceOf(heat.method), share: rounded(heat.accesses / total || 0) } : [],
    ),
    notes: methods.some((method) => method !== 'monitor')
      ? ['Templates add up only the keys that the source lists.']
      : [],
  }
}

export const unnamedNote = (accesses: number) =>
  accesses ? [`${accesses} accesses were to keys whose names are too long to list.`] : []
