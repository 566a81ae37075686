import { MonitorReader } from './monitor-reader.ts'
import { commandMeter, pause, type Round, type Sampler } from './sampler.ts'

/** A sample ends at the first of these. There is one sample in a round. */
export const SAMPLE = { shareOfRound: 0.5, commands: 10_000, bytes: 8 * 1024 * 1024 }

export const monitorSampler: Sampler = async (round) => {
  const { node, ms, tally, signal } = round
  const startedAt = performance.now()
  const commandRate = await commandMeter(node)
  const { seconds, filled } = await sample(round)
  await pause(startedAt + ms - performance.now(), signal)
  // A sample that filled up may have met a burst, or slowed the server. The whole round's count is truer.
  const rate = filled && tally.commands > 0 ? await commandRate() : undefined
  return tally.finish('monitor', ms, rate ? rate / tally.commands : 1 / Math.max(seconds, 0.001))
}

async function sample({ node, ms, tally, signal }: Round): Promise<{ seconds: number; filled: boolean }> {
  const redis = await node.open()
  const { stream } = redis
  let timer: NodeJS.Timeout | undefined
  let stop = (): void => {}
  try {
    return await new Promise((resolve, reject) => {
      let startedAt: number | undefined
      let bytes = 0
      let firstAt: number | undefined
      let lastAt = 0
      const reader = new MonitorReader((command) => {
        firstAt ??= command.at
        lastAt = command.at
        tally.count(command)
      })
      const end = (filled: boolean) => {
        stream.destroy()
        const waited = startedAt ? (performance.now() - startedAt) / 1000 : 0
        const spanned = lastAt - (firstAt ?? 0)
        resolve({ seconds: filled && spanned > 0 ? spanned : Math.max(waited, spanned), filled })
      }
      stop = () => end(false)
      signal?.addEventListener('abort', stop)
      // ioredis would hold each line whole, however long, and does not undo all of MONITOR's escapes.
      stream.removeAllListeners('data')
      stream.on('data', (chunk: Buffer) => {
        if (!startedAt) {
          if (chunk[0] !== 0x2b) return reject(refusal(chunk))
          startedAt = performance.now()
          clearTimeout(timer)
          timer = setTimeout(stop, ms * SAMPLE.shareOfRound)
        }
        reader.write(chunk)
        bytes += chunk.length
        if (bytes >= SAMPLE.bytes || Math.max(tally.commands, tally.accesses) >= SAMPLE.commands) end(true)
      })
      // The server drops a monitor whose output buffer passes its limit.
      stream.once('close', () => (startedAt ? end(true) : reject(new Error('the connection was closed'))))
      timer = setTimeout(() => reject(new Error('no answer in time')), redis.options.commandTimeout)
      stream.write('*1\r\n$7\r\nMONITOR\r\n')
      if (signal?.aborted) stop()
    })
  } finally {
    clearTimeout(timer)
    signal?.removeEventListener('abort', stop)
    stream.destroy()
    redis.disconnect()
  }
}

function refusal(reply: Buffer): Error {
  const [message] = reply.toString('utf8', 1, 200).split('\r')
  return Object.assign(new Error(message), { name: 'ReplyError' })
}
