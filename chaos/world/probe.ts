/** Loaded into every process of a run. It samples the memory, and ends the process if the run has died. */
import cluster from 'node:cluster'
import { type ProbeSettings, startSampling } from './sampling.ts'

const { name, parent, ...settings }: ProbeSettings = JSON.parse(process.env.HEATSINK_CHAOS_PROBE as string)

startSampling(cluster.isWorker ? `${name} worker` : name, settings)
setInterval(() => {
  try {
    process.kill(parent, 0)
  } catch {
    process.exit(1)
  }
}, 1000).unref()
