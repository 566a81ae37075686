import { TemplateInference } from '../../detect/infer-template.ts'
import { gatherEvidence } from '../../inspect/doctor/doctor.ts'
import type { Evidence } from '../../inspect/doctor/evidence.ts'
import type { Plan } from '../../inspect/doctor/examination.ts'
import { judge, verdictFor } from '../../inspect/doctor/judge.ts'
import { gradeOf } from '../../inspect/scan/grade.ts'
import { remediesFor } from '../../inspect/scan/remedies.ts'
import { sourceOf } from '../../inspect/top/heat.ts'
import { reportOf } from '../../inspect/top/report.ts'
import { pause } from '../../inspect/top/sampler.ts'
import { printKey } from '../../redis/key.ts'
import type { Core } from '../core.ts'
import type { Deployments } from '../deployments/deployments.ts'
import { answering, faultText } from '../deployments/target.ts'
import { ApiError } from '../http/errors.ts'
import { millisecondsOf } from '../http/fields.ts'
import type { HiddenBy, Hiding } from './hiding.ts'
import { maskBigKey, maskFinding, maskName } from './masks.ts'
import { Runs, type Task } from './runs.ts'
import type { BigKey, Checkup, SeenKey } from './schemas.ts'

/** What one run of doctor saw on Redis. */
export interface Check extends Pick<Checkup, 'verdict' | 'findings' | 'skipped' | 'notes' | 'seenKeys'> {
  bigKeys: BigKey[]
}

type Depth = Pick<Plan, 'sources' | 'scanMs'>

/** MONITOR can halve a busy node's throughput, so only a person may ask for it. */
const SCHEDULED: Depth = { sources: ['hotkeys', 'lfu'], scanMs: 250 }
const ON_DEMAND: Depth = { ...SCHEDULED, scanMs: 3000 }
const WITH_MONITOR: Depth = { ...ON_DEMAND, sources: ['monitor', 'hotkeys', 'lfu'] }

const KEPT = 3
const LISTED = 20
const LEAST_SHARE = 0.01
const SEEN_FOR_MS = 900_000
const WAIT = { turns: 60, ms: 250 }

/** Runs doctor on each registered deployment: lightly on its schedule, and fully on demand. */
export class Checks {
  private readonly core: Core
  private readonly hiding: Hiding
  private readonly runs: Runs<Check>
  private readonly startedAt = new Map<string, number>()

  constructor(core: Core, deployments: Deployments, hiding: Hiding) {
    this.core = core
    this.hiding = hiding
    this.runs = new Runs(core, deployments, 'doctor', KEPT)
    core.jobs.every('scheduling doctor', 1000, () => this.schedule(deployments))
  }

  /** Resolves when it has ended. It waits for a run that is under way, so that neither sees the other's commands. */
  async run(deployment: string, requestedBy: string, monitor: boolean): Promise<void> {
    const task = this.task(deployment, monitor ? WITH_MONITOR : ON_DEMAND)
    const { signal } = this.core.jobs
    for (let turn = 0; turn < WAIT.turns && !signal.aborted; turn++) {
      const started = await this.runs.start(deployment, requestedBy, task)
      if (!started) {
        await pause(WAIT.ms, signal)
        continue
      }
      await started.ended
      const { error } = await this.runs.get(started.run.id)
      if (error === null) return
      throw new ApiError('CONNECT_FAILED', error)
    }
    throw new ApiError('CONFLICT', 'Doctor is busy with this deployment. Try again shortly.')
  }

  /** The last run that has ended. */
  async latest(
    deployment: string,
    hiddenBy: HiddenBy,
  ): Promise<(Check & { at: number; requestedBy: string | null }) | undefined> {
    const run = (await this.runs.list(deployment)).find(({ endedAt }) => endedAt !== null)
    if (!run) return undefined
    const check = (await this.runs.report(run)) ?? unexamined(deployment, run.error ?? 'Its report is gone.')
    return { ...mask(check, hiddenBy), at: run.endedAt as number, requestedBy: run.requestedBy }
  }

  private async schedule(deployments: Deployments): Promise<void> {
    const { clock, peers } = this.core
    for (const name of this.startedAt.keys()) if (!deployments.get(name)?.url) this.startedAt.delete(name)
    const lastAt = ({ name }: { name: string }): number => this.startedAt.get(name) ?? 0
    for (const each of deployments.list().toSorted((a, b) => lastAt(a) - lastAt(b))) {
      const { name, url, schedule } = each
      if (!url || !schedule.doctorEvery || !peers.owns(name) || !this.runs.hasRoom) continue
      if (clock.now() - lastAt(each) < millisecondsOf(schedule.doctorEvery)) continue
      if (await this.runs.start(name, null, this.task(name, SCHEDULED))) this.startedAt.set(name, clock.now())
    }
  }

  private task(deployment: string, depth: Depth): Task<Check> {
    return async ({ target, signal }) => {
      const { url, options } = await answering(target)
      const duration = depth === SCHEDULED ? '2s' : '3s'
      const evidence = await gatherEvidence(url, { ...options, duration, signal }, depth)
      for (const node of evidence.nodes) node.fault &&= faultText(node.fault, target)
      for (const skip of evidence.skipped) skip.reason = faultText(skip.reason, target)
      const { verdict, findings, skipped, notes } = judge(evidence)

      const now = this.core.clock.now()
      const hiddenBy = await this.hiding.of(deployment)
      // What MONITOR showed is not lost to the next check, which may have no way to see keys.
      const seenKeys = evidence.nodes.some(({ heat }) => heat)
        ? seenIn(evidence, now)
        : ((await this.latest(deployment, hiddenBy))?.seenKeys.filter(({ at }) => now - at < SEEN_FOR_MS) ??
          [])
      const check = { verdict, findings, skipped, notes, seenKeys, bigKeys: sizedIn(evidence) }
      return { report: mask(check, hiddenBy), whole: false }
    }
  }
}

function unexamined(node: string, reason: string): Check {
  const skipped = [{ check: 'every check', node, reason }]
  return {
    verdict: `Redis could not be examined. ${reason}`,
    skipped,
    findings: [],
    notes: [],
    seenKeys: [],
    bigKeys: [],
  }
}

function mask(check: Check, hiddenBy: HiddenBy): Check {
  const findings = check.findings.map((each) => maskFinding(each, hiddenBy))
  return {
    ...check,
    findings,
    verdict: verdictFor(findings) ?? check.verdict,
    seenKeys: check.seenKeys.map((each) => maskName(each, hiddenBy)),
    bigKeys: check.bigKeys.map((each) => maskBigKey(each, hiddenBy)),
  }
}

function seenIn({ nodes }: Evidence, at: number): SeenKey[] {
  const seen = nodes.flatMap(({ address: node, heat }) => {
    if (!heat) return []
    const { hotKeys } = reportOf([{ node, heat }], LISTED, new TemplateInference())
    return hotKeys.map(({ key, share, perSec, readsPerSec, writesPerSec }) => ({
      weight: share * heat.accesses,
      key: {
        key,
        hidden: false,
        node,
        at,
        source: sourceOf(heat.method),
        share,
        perSec,
        readsPerSec,
        writesPerSec,
      },
    }))
  })
  return seen
    .filter(({ key }) => key.share >= LEAST_SHARE)
    .sort((a, b) => b.weight - a.weight)
    .slice(0, LISTED)
    .map(({ key }) => key)
}

function sizedIn({ nodes, url }: Evidence): BigKey[] {
  const inference = new TemplateInference()
  return nodes
    .flatMap(({ address: node, role, sizes }) =>
      role === 'primary' ? sizes.map((size) => ({ ...size, node })) : [],
    )
    .filter((size) => gradeOf(size) !== 'fine')
    .sort((a, b) => b.bytes - a.bytes)
    .slice(0, LISTED)
    .map((size) => ({
      ...size,
      key: printKey(size.key),
      elements: size.elements ?? null,
      estimated: size.type !== 'string',
      grade: gradeOf(size),
      template: printKey(inference.infer(size.key)),
      expiresAt: null,
      remedies: remediesFor(size, url),
    }))
}
