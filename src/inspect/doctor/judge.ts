import { printKey } from '../../redis/key.ts'
import { type LiveSource, sourceOf } from '../top/heat.ts'
import { rounded } from '../top/report.ts'
import { cpuShare, type Evidence, figureOf, type NodeEvidence, rateOf, type Skipped } from './evidence.ts'
import { type Finding, type FindingKind, type Judge, RANK, type Suspicion } from './finding.ts'
import { bigKey } from './judges/big-key.ts'
import { blockingDelete, slowCommand, slowScript } from './judges/commands.ts'
import { connectionPressure, outputBuffer, replicationLag, unreachable } from './judges/connections.ts'
import { hotKey, hotSlot } from './judges/heat.ts'
import { fallingHitRate, heavySlot, hitRates, massExpiry, memoryFull, memorySkew } from './judges/memory.ts'
import { diskStall, forkStall } from './judges/persistence.ts'
import { starved } from './judges/slowness.ts'
import { percent } from './words.ts'

/** What is unknown is `null`, never zero. */
export interface NodeSummary {
  node: string
  role: 'primary' | 'replica'
  /** Of one core, from 0 to 1. */
  cpu: number | null
  commandsPerSec: number | null
  bytesInPerSec: number | null
  bytesOutPerSec: number | null
  memoryBytes: number | null
  clients: number | null
  hitRate: number | null
  pingMs: number | null
  heatSource: LiveSource | null
}

export interface DoctorReport {
  /** Worst first, and none when healthy. */
  findings: Finding[]
  skipped: Skipped[]
  /** The answer in a sentence. */
  verdict: string
  /** What is worth knowing, but is no fault. */
  notes: string[]
  nodes: NodeSummary[]
}

const JUDGES: Judge[] = [
  unreachable,
  memoryFull,
  bigKey,
  slowScript,
  blockingDelete,
  slowCommand,
  forkStall,
  diskStall,
  replicationLag,
  outputBuffer,
  massExpiry,
  hotSlot,
  hotKey,
  fallingHitRate,
  connectionPressure,
  heavySlot,
  memorySkew,
]
const MAX_OF_A_KIND = 5
const SATURATED = 0.9

export function judge(evidence: Evidence): DoctorReport {
  const ranked = evidence.nodes
    .flatMap((node) => JUDGES.flatMap((each) => each(node, evidence)).map((found) => ({ node, found })))
    .sort((a, b) => b.found.rank - a.found.rank)
  const counts = new Map<FindingKind, number>()
  const findings = ranked.flatMap(({ node, found }) => {
    const seen = counts.get(found.kind) ?? 0
    counts.set(found.kind, seen + 1)
    return seen < MAX_OF_A_KIND ? findingOf(found, node) : []
  })
  const leftOut = [...counts].flatMap(([kind, all]) =>
    all > MAX_OF_A_KIND ? `Only the worst ${MAX_OF_A_KIND} findings of the kind ${kind} are listed.` : [],
  )
  return {
    findings,
    skipped: evidence.skipped,
    verdict: verdictFor(findings) ?? verdictOf(evidence),
    notes: [...leftOut, ...evidence.nodes.flatMap(notesOn)],
    nodes: evidence.nodes.map(summaryOf),
  }
}

function findingOf({ kind, rank, key, evidence, remedy, ...rest }: Suspicion, node: NodeEvidence): Finding {
  const paste = rest.rule ?? rest.command
  return {
    kind,
    severity: rank >= RANK.critical ? 'critical' : 'warning',
    ...(key !== undefined && { key: printKey(key) }),
    node: node.address,
    ...rest,
    evidence: evidence.filter((line) => typeof line === 'string'),
    remedy: paste ? `${remedy}\n${paste}` : `${remedy}\n(No rule can match a name that is empty or so long.)`,
  }
}

/** The answer in a sentence, where there is a finding. */
export function verdictFor([worst]: Pick<Finding, 'severity' | 'summary'>[]): string | undefined {
  if (worst?.severity === 'critical') return `${worst.summary}.`
  return worst && `Nothing seen is hurting Redis at this moment, but note: ${worst.summary}.`
}

function verdictOf({ nodes, skipped }: Evidence): string {
  if (skipped.length > 0)
    return 'The checks that could run found nothing. Those that were skipped may hide a cause.'
  if (nodes.some((node) => cpuShare(node) >= SATURATED)) {
    return 'No key or command is at fault: the load is even, and close to all that a node can serve.'
  }
  return 'Redis is fine: look at the client or the database.'
}

function notesOn(node: NodeEvidence): string[] {
  const { address, scanned = 1 } = node
  return [
    cpuShare(node) >= SATURATED && `${address} is at ${percent(cpuShare(node))} of one core.`,
    starved(node).length >= 3 &&
      `Simple commands are in the SLOWLOG of ${address}: its host may be short of CPU, or swapping.`,
    scanned < 1 &&
      `The scan sized ${scanned ? percent(scanned) : 'a part'} of the keys of ${address}, with all that were hot or slow. "heatsink scan" sizes the rest.`,
  ].filter((note) => typeof note === 'string')
}

function summaryOf(node: NodeEvidence): NodeSummary {
  const known = (value = Number.NaN) => (value >= 0 ? rounded(value) : null)
  return {
    node: node.address,
    role: node.role,
    cpu: known(cpuShare(node)),
    commandsPerSec: known(rateOf(node, 'total_commands_processed')),
    bytesInPerSec: known(rateOf(node, 'total_net_input_bytes')),
    bytesOutPerSec: known(rateOf(node, 'total_net_output_bytes')),
    memoryBytes: known(figureOf(node.after, 'used_memory')),
    clients: known(figureOf(node.after, 'connected_clients')),
    hitRate: known(hitRates(node).now),
    pingMs: known(node.pingMs),
    heatSource: node.heat ? sourceOf(node.heat.method) : null,
  }
}
