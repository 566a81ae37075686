import type { Settings } from '../policy/schema.ts'
import type { HotReason, KeyStats } from './key-stats.ts'

/** Fewer accesses than this say nothing about a rate. */
const MIN_ACCESSES = 4
/** On a quiet node every key is a large share. */
const MIN_PER_SECOND_FOR_SHARE = 50

/**
 * Which threshold the key's open window reaches. `level` scales them all: a key turns hot at 1 and stays hot
 * at 0.5, so that one near a threshold does not flap.
 */
export function heatOf(
  stats: KeyStats,
  limits: Settings['hot'],
  level: number,
  now: number,
): HotReason | undefined {
  const { window } = stats.meter
  if (window.accesses < MIN_ACCESSES * level) return undefined
  const seconds = stats.meter.seconds(now)
  const perSecond = window.accesses / seconds
  if (perSecond >= limits.perSecond * level) return 'rate'
  if (window.bytes / seconds >= limits.bytesPerSecond * level) return 'bandwidth'
  if (perSecond < MIN_PER_SECOND_FOR_SHARE * level) return undefined
  return perSecond >= stats.node.meter.accessesPerSecond(now) * limits.share * level ? 'share' : undefined
}
