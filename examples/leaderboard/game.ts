import type { Leaderboard, Sink, Standing } from '../../src/index.ts'

/** A game with an all-time board of total points, and a daily top 100 of single rounds. */
export class Game {
  readonly allTime: Leaderboard
  readonly daily: Leaderboard

  constructor(sink: Sink, name: string, timeZone: string) {
    this.allTime = sink.leaderboard(`${name}:all-time`, { buckets: 16 })
    this.daily = sink.leaderboard(`${name}:daily`, { period: 'day', timeZone, retention: '7d', cap: 100 })
  }

  /** Gives the player's new total. */
  async finishRound(player: string, points: number): Promise<number> {
    const [total] = await Promise.all([
      this.allTime.increment(player, points),
      this.daily.raise(player, points),
    ])
    return total
  }

  /** The player on the all-time board, between the nearest rivals. */
  async neighbours(player: string, eachSide = 2): Promise<Standing[]> {
    const rank = await this.allTime.rank(player)
    if (rank === null) return []
    const first = Math.max(0, rank - eachSide)
    return this.allTime.page(first, rank - first + eachSide + 1)
  }

  podium(day: Date = new Date()): Promise<Standing[]> {
    return this.daily.at(day).top(3)
  }
}
