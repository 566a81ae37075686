import { type ClientOptions, connect, connectIoredis } from '../load/contenders.ts'
import { Driver } from '../load/drivers.ts'
import { workloads } from '../load/workloads.ts'

export interface LoopOptions extends ClientOptions {
  workload: keyof typeof workloads
  callers?: number
}

export async function start(options: LoopOptions) {
  const setup = await connectIoredis(options.endpoint)
  const driver = new Driver(await workloads[options.workload](await connect(options), setup))
  setup.disconnect()
  return {
    warmUp: (ms: number) => driver.warmUp(ms, options.callers),
    saturate: (ms: number) => driver.saturate(ms, options.callers),
    pace: (ms: number, perSec: number) => driver.pace(ms, perSec),
  }
}
