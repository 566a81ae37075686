import { FAILOVERS } from './failovers.ts'
import type { Fault } from './fault.ts'
import { PROCESS_FAULTS } from './processes.ts'
import { REDIS_FAULTS } from './redis.ts'
import { SERVER_FAULTS } from './server.ts'

const ALL = { ...FAILOVERS, ...REDIS_FAULTS, ...PROCESS_FAULTS, ...SERVER_FAULTS }

export type FaultName = keyof typeof ALL
export const FAULTS: Record<FaultName, Fault> = ALL
