import { setTimeout as sleep } from 'node:timers/promises'
import { attach, type Sink } from '../../src/index.ts'
import type { Dice } from '../dice.ts'
import type { Summed } from '../history.ts'
import { POLICY, PRIVATE_TEXT, roundName, tallyKey } from '../keys.ts'
import { type Commands, connectPlainly, connectToCluster } from './clients.ts'
import type { AppPlan } from './plan.ts'

/** What the load is run against. Its members are replaced to plant a fault. */
export interface System {
  /** One of its connections. */
  connection(): Commands
  total: {
    of: Summed
    add(round: number, units: number): Promise<unknown>
    get(round: number): Promise<number>
  }
  /** What only the SDK has. */
  sdk?: {
    sink: Sink
    fetch(key: string): Promise<number>
    /** Changes the row in the database, and gives its new version. */
    update(key: string): Promise<number>
    invalidate(key: string): Promise<unknown>
    put(key: string, version: number): Promise<unknown>
    take(round: number, order: string, units: number): Promise<boolean>
    release(round: number, order: string): Promise<number>
  }
  close(): Promise<void>
}

/** Enough to reach every worker. */
const POOL_SIZE = 4
const ROW_OPTIONS = { ttl: '5s', lease: '1s' } as const
const MAX_LOAD_MS = 80

export async function openSystem({ via }: AppPlan, dice: Dice): Promise<System> {
  if ('proxyPort' in via) return throughProxy(via.proxyPort, dice)
  const { client, commands, close } = await connectToCluster(via.library, via.relays)
  const database = connectPlainly(via.databasePort)
  const sink = attach(client, { ...POLICY, server: { url: via.serverUrl } })
  const row = (version: number) => ({ version, text: PRIVATE_TEXT })
  // It reads first and answers later, which leaves room for a write in between.
  const load = async (key: string) =>
    sleep(dice.between(0, MAX_LOAD_MS), row(Number(await database.commands.get(key))))
  return {
    connection: () => commands,
    total: {
      of: 'counter',
      add: (round, units) => sink.counter(roundName(round)).increment(units),
      get: (round) => sink.counter(roundName(round)).get(),
    },
    sdk: {
      sink,
      fetch: async (key) => (await sink.fetch(key, load, ROW_OPTIONS)).version,
      update: (key) => database.commands.incrby(key, 1),
      invalidate: (key) => sink.invalidate(key),
      put: (key, version) => sink.put(key, row(version), { ...ROW_OPTIONS, version }),
      take: (round, order, units) => sink.stock(roundName(round)).take(order, units),
      release: (round, order) => sink.stock(roundName(round)).release(order),
    },
    async close() {
      await sink.close()
      close()
      database.close()
    },
  }
}

function throughProxy(port: number, dice: Dice): System {
  const pool = Array.from({ length: POOL_SIZE }, () => connectPlainly(port))
  const connection = (): Commands => dice.pick(pool).commands
  return {
    connection,
    total: {
      of: 'tally',
      add: (round, units) => connection().incrby(tallyKey(round), units),
      get: async (round) => Number(await connection().get(tallyKey(round))),
    },
    async close() {
      for (const { close } of pool) close()
    },
  }
}
