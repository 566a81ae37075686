// 5,000 players play 50,000 rounds. Run: npx tsx examples/leaderboard/main.ts <redis-url>
import { randomInt, randomUUID } from 'node:crypto'
import { Redis } from 'ioredis'
// In an application, import from 'redis-heatsink'.
import { attach } from '../../src/index.ts'
import { Game } from './game.ts'

const url = process.argv[2]
if (!url) throw new Error('Give the URL of a standalone Redis that the game may write to')

const redis = new Redis(url)
const game = new Game(attach(redis), `example-game:${randomUUID()}`, 'Europe/Berlin')
try {
  await Promise.all(
    Array.from({ length: 50_000 }, (_, round) =>
      game.finishRound(`player-${round % 5000}`, randomInt(10_000)),
    ),
  )
  console.log("Today's best rounds")
  console.table(await game.podium())
  console.log('Around player-42, of all time')
  console.table(await game.neighbours('player-42'))
  await Promise.all([game.allTime.delete(), game.daily.delete()])
} finally {
  redis.disconnect()
}
