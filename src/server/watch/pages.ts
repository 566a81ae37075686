import { canonical } from '../deployments/entries.ts'
import type { Deployment } from '../deployments/schemas.ts'
import { type Figures, seriesIn } from '../history/frame.ts'
import { deploymentPoints } from '../history/history.ts'
import { floorTo, type Stored } from '../history/store.ts'
import { accessesOf } from './frames.ts'
import { remedyFor } from './key-remedy.ts'
import type { Checkup, KeyDetail, Overview } from './schemas.ts'
import type { Sources, Watch } from './watch.ts'

const SPARKLINE_SECONDS = 60
const LISTED = { hotKeys: 50, templates: 20, bigKeys: 20 }

/** The frame of each of the last seconds. A timer that runs late skips a second, which the one before fills. */
function lastSeconds(frames: Stored[], now: number): (Stored | undefined)[] {
  const byTime = new Map(frames.map((frame) => [frame.at, frame]))
  const first = floorTo(now, 1000) - (SPARKLINE_SECONDS - 1) * 1000
  return Array.from({ length: SPARKLINE_SECONDS }, (_, index) => {
    const at = first + index * 1000
    return byTime.get(at) ?? byTime.get(at - 1000) ?? byTime.get(at - 2000)
  })
}

function whyUnseen({ seenKeys, skipped }: Checkup): string | null {
  const skip = skipped.find(({ check }) => /^(key heat|every check)/.test(check))
  if (seenKeys.length > 0 || !skip) return null
  if (skip.check.startsWith('every check')) return skip.reason
  return `${skip.reason}. Connect an agent, or run doctor with MONITOR.`
}

/** All that the console's overview shows. */
export async function overviewOf(
  watch: Watch,
  { fleet, history }: Sources,
  deployment: Deployment,
  now: number,
): Promise<Overview> {
  const { name } = deployment
  const [checkup, bigKeys, [scan = null], frames] = await Promise.all([
    watch.checkup(name),
    watch.bigKeys(name),
    watch.scans.list(name),
    history.recent(name),
  ])
  const view = fleet.view(name)
  const seconds = lastSeconds(frames, now)
  const rateIn = (figures: Figures | undefined): number | null => figures?.[0] ?? null
  const demand = new Map(view?.nodes.map(({ node, accessesPerSec }) => [canonical(node), accessesPerSec]))
  const accesses = view ? accessesOf(view.totals) : 0
  return {
    at: now,
    deployment,
    agents: view?.agents ?? 0,
    totals: view?.totals ?? null,
    absorbed: view && accesses > 0 ? view.totals.absorbed : null,
    health: view?.health ?? null,
    history: deploymentPoints(frames),
    nodes: checkup.nodes.map((load) => ({
      ...load,
      accessesPerSec: demand.get(canonical(load.node)) ?? null,
      sparkline: seconds.map((frame) => rateIn(frame && seriesIn(frame.nodes, load.node))),
    })),
    agentNodes: view?.nodes ?? [],
    hotKeys: (view?.keys ?? []).slice(0, LISTED.hotKeys).map((each) => ({
      ...each,
      sparkline: seconds.map((frame) =>
        frame?.agentSeconds ? (rateIn(seriesIn(frame.keys, each.key)) ?? 0) : null,
      ),
    })),
    templates: view?.templates.slice(0, LISTED.templates) ?? [],
    seenKeys: checkup.seenKeys,
    unseen: whyUnseen(checkup),
    checkedAt: checkup.at,
    verdict: checkup.verdict,
    findings: checkup.findings,
    bigKeys: bigKeys.slice(0, LISTED.bigKeys),
    scan,
  }
}

/** All that the console's page for a key shows. */
export async function detailOf(
  watch: Watch,
  { fleet, history }: Sources,
  { deployment, key, from, to }: { deployment: string; key: string; from: number; to: number },
  now: number,
): Promise<KeyDetail> {
  const [checkup, bigKeys, points, usual] = await Promise.all([
    watch.checkup(deployment),
    watch.bigKeys(deployment),
    history.ofKey(deployment, key, from, to),
    history.baseline(deployment, [key]),
  ])
  const isIt = (each: { key?: string }): boolean => each.key === key
  const known = {
    key,
    live: fleet.view(deployment)?.keys.find(isIt) ?? null,
    seen: checkup.seenKeys.find(isIt) ?? null,
    size: bigKeys.find(isIt) ?? null,
    findings: checkup.findings.filter(isIt),
  }
  return {
    at: now,
    deployment,
    ...known,
    usualPerSec: usual.get(key) ?? null,
    history: points,
    remedy: remedyFor(known),
  }
}
