export type { Counter, CounterOptions } from './counter/counter.ts'
export type { Leaderboard, Standing } from './leaderboard/leaderboard.ts'
export type { LeaderboardOptions } from './leaderboard/options.ts'
export type { LedgerEntry, Stock, StockOptions, StockTotals } from './stock/stock.ts'
