import { sumOf } from '../shared/groups.ts'
import type { Credits, Shelf, Shelves } from './shelves.ts'

/**
 * Sends units to the buckets that hold fewer than they need, with an even share of the spare ones so that they
 * do not run short again at once. Returns what each bucket has yet to receive.
 */
export async function rebalance(
  shelves: Shelves,
  survey: readonly Shelf[],
  needs: readonly number[],
): Promise<Credits[]> {
  const spare = sumOf(survey, ({ holds }) => holds) - sumOf(needs, (need) => need)
  const share = Math.max(0, Math.floor(spare / shelves.count))
  const buckets = survey.map(({ holds, credits }, index) => {
    const need = needs[index] ?? 0
    const gifts = new Map<number, number>()
    return { index, short: holds < need, surplus: holds - need - share, credits: new Map(credits), gifts }
  })
  const senders = buckets.filter(({ surplus }) => surplus > 0).sort((a, b) => b.surplus - a.surplus)
  for (const receiver of buckets.filter(({ short }) => short)) {
    for (const sender of senders) {
      const units = Math.min(sender.surplus, -receiver.surplus)
      if (units <= 0) continue
      sender.gifts.set(receiver.index, units)
      sender.surplus -= units
      receiver.surplus += units
    }
  }
  await Promise.all(
    senders.map(async ({ index, gifts, credits }) => {
      if (gifts.size === 0) return
      if (credits.size > 0) await shelves.take(index, [], credits)
      const totals = await shelves.give(index, gifts)
      for (const [at, receiver] of [...gifts.keys()].entries())
        buckets[receiver]?.credits.set(index, totals[at] ?? 0)
    }),
  )
  return buckets.map(({ credits }) => credits)
}

/** A survey, after which no bucket owes units. One does if a failover made it forget some that it had sent. */
export async function surveySettled(shelves: Shelves): Promise<Shelf[]> {
  const survey = await shelves.survey()
  if (survey.every(({ holds }) => holds >= 0)) return survey
  await rebalance(shelves, survey, [])
  return shelves.survey()
}

/** Evens out the buckets ahead of the takes. */
export async function spread(shelves: Shelves): Promise<void> {
  const survey = await surveySettled(shelves)
  const share = Math.floor(sumOf(survey, ({ holds }) => holds) / shelves.count)
  const due = await rebalance(
    shelves,
    survey,
    survey.map(() => share),
  )
  await Promise.all(due.map((credits, bucket) => credits.size > 0 && shelves.take(bucket, [], credits)))
}
