import type { Plant } from '../plants.ts'

/** The SDK's client libraries, each of which gets a process. */
export const LIBRARIES = ['ioredis 6', 'ioredis 5', 'iovalkey', 'node-redis 6', 'node-redis 5'] as const
export type Library = (typeof LIBRARIES)[number]

export interface AppPlan {
  /** Its place in the fleet, which a replacement takes over. */
  index: number
  seed: number
  /** Operations a second. */
  rate: number
  round: number
  plants: Plant[]
  via:
    | { proxyPort: number }
    | {
        library: Library
        /** For each node's port, that of the relay by which this process reaches it. */
        relays: Record<number, number>
        databasePort: number
        serverUrl: string
      }
}

export interface AppCalls {
  /** Moves on to another round, and resolves once every call made before has ended. */
  turnTo(round: number): Promise<void>
  /** Resolves once every node has answered it. */
  reach(): Promise<void>
  /** Makes no more calls, and ends by itself after closing its sink and its clients. */
  stop(): void
}

/** Where an application writes its history, one JSON entry a line. */
export const HISTORY_FD = 4
