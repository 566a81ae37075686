import type { FleetKey } from '../fleet/schemas.ts'
import type { BigKey, Finding, NodeLoad } from '../watch/schemas.ts'
import type { Alert, Metric } from './schemas.ts'

/** What an alert is about. */
export type Subject = Pick<Alert, 'on' | 'key' | 'node' | 'finding'>

/** What is known of a subject in one second. */
export interface Reading extends Subject {
  /** One that is left out is taken as zero. */
  metrics: Partial<Record<Metric, number>>
  /** The figures may be too low, since their source is missing in whole or in part. */
  doubtful: boolean
  /** The part of a key's accesses that was answered without Redis. A refusal is no answer. */
  absorbed: number
  refusedPerSec: number
  level?: Finding['severity']
  summary?: string
  remedy?: string
  live?: FleetKey
}

/** A key stays the same subject when it moves to another node. */
export function idOf({ on, key, node, finding }: Subject): string {
  return on === 'key' ? `k${key}` : JSON.stringify([on, node, finding, key])
}

/** What a condition's or a silence's glob is matched with. */
export function nameOf({ on, key, node, finding }: Subject): string {
  return (on === 'key' ? key : on === 'node' ? node : finding) ?? ''
}

export function absent({ on, key, node, finding }: Subject, doubtful: boolean): Reading {
  return { on, key, node, finding, metrics: {}, doubtful, absorbed: 0, refusedPerSec: 0 }
}

export function ofKey(live: FleetKey, doubtful: boolean): Reading {
  const { key, node, readsPerSec, writesPerSec, bytesPerSec, suggestion } = live
  const accessesPerSec = readsPerSec + writesPerSec
  return {
    on: 'key',
    key,
    node,
    finding: null,
    metrics: {
      accessesPerSec,
      readsPerSec,
      writesPerSec,
      bytesPerSec,
      redisPerSec: live.redisPerSec,
      nodeSharePercent: live.nodeShare * 100,
      valueBytes: live.valueBytes ?? 0,
      elements: live.elements ?? 0,
    },
    doubtful,
    absorbed: live.absorbed,
    refusedPerSec: live.failedPerSec,
    remedy: suggestion
      ? `If it may be ${suggestion.maxStale} stale, cache it with the rule ${JSON.stringify(suggestion)}.`
      : undefined,
    live,
  }
}

/** Adds what a scan found to the key's reading, if there is one. */
export function withSize(reading: Reading | undefined, big: BigKey, doubtful: boolean): Reading {
  const known = reading ?? absent({ on: 'key', key: big.key, node: big.node, finding: null }, doubtful)
  return {
    ...known,
    metrics: { ...known.metrics, storedBytes: Math.max(big.bytes, known.metrics.storedBytes ?? 0) },
    remedy: known.remedy ?? big.remedies[0]?.advice,
  }
}

export function ofNode(load: NodeLoad): Reading {
  const { node, up, pingMs, commandsPerSec, cpu, memoryBytes, maxMemoryBytes } = load
  return {
    ...absent({ on: 'node', key: null, node, finding: null }, !up),
    metrics: {
      down: up ? 0 : 1,
      latencyMs: pingMs ?? undefined,
      commandsPerSec: commandsPerSec ?? undefined,
      cpuPercent: cpu === null ? undefined : cpu * 100,
      memoryPercent: memoryBytes && maxMemoryBytes ? (memoryBytes / maxMemoryBytes) * 100 : undefined,
    },
  }
}

export function ofFinding({ kind, key, node, severity, summary, remedy }: Finding): Reading {
  return {
    ...absent({ on: 'finding', key: key ?? null, node, finding: kind }, false),
    level: severity,
    summary,
    remedy,
  }
}
