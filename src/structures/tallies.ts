import type { Engine } from '../engine/engine.ts'
import { Counter, type CounterOptions } from './counter/counter.ts'
import { Leaderboard, seriesOf } from './leaderboard/leaderboard.ts'
import { checkLeaderboardOptions, type LeaderboardOptions } from './leaderboard/options.ts'
import { type Backend, backendOf } from './shared/backend.ts'
import { checkBuckets, checkName, checkOptions } from './shared/checks.ts'
import { Handles } from './shared/handles.ts'
import { MAX_STOCK_BUCKETS, Stock, type StockOptions } from './stock/stock.ts'

/** Opens the structures that count things. Opening sends nothing, and is cheap enough for each request. */
export class Tallies {
  private readonly backend: Backend
  private readonly counters = new Handles<Counter>()
  private readonly stocks = new Handles<Stock>()
  private readonly leaderboards = new Handles<Leaderboard>()

  constructor(engine: Engine) {
    this.backend = backendOf(engine)
  }

  /** A number that many callers change at once. */
  counter(name: string, options?: CounterOptions): Counter {
    checkName(name, 'The name of a counter')
    const buckets = checkBuckets(checkOptions(options, ['buckets'], 'counter()').buckets)
    return this.counters.open(name, [buckets], () => new Counter(this.backend, name, buckets))
  }

  /** Units for sale that are never oversold. */
  stock(name: string, options?: StockOptions): Stock {
    checkName(name, 'The name of a stock')
    const buckets = checkBuckets(checkOptions(options, ['buckets'], 'stock()').buckets, MAX_STOCK_BUCKETS)
    return this.stocks.open(name, [buckets], () => new Stock(this.backend, name, buckets))
  }

  /** Members ranked by score. `key` may name a sorted set that exists, split or not. */
  leaderboard(key: string, options?: LeaderboardOptions): Leaderboard {
    checkName(key, 'The key of a leaderboard')
    const settings = checkLeaderboardOptions(options)
    return this.leaderboards.open(
      key,
      [settings],
      () => new Leaderboard(seriesOf(this.backend, key, settings)),
    )
  }
}
