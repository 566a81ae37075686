import { createReadStream } from 'node:fs'
import { stat } from 'node:fs/promises'
import { addAbortSignal, Readable } from 'node:stream'
import { systemClock } from '../../base/clock.ts'
import { HeatsinkError } from '../../base/errors.ts'
import { compileGlob } from '../../policy/glob.ts'
import { readRdb } from '../rdb/read.ts'
import { Census } from './census.ts'
import { type Plan, refuse } from './options.ts'
import type { Outcome } from './report.ts'
import type { SizedKey } from './types.ts'

/** A path, `-` for standard input, or the bytes of a dump. */
export type Dump = string | AsyncIterable<Uint8Array>

const CHUNK_BYTES = 1 << 20
const PROGRESS_MS = 200

interface Input {
  name: string
  /** The same for two names of one file. */
  identity: unknown
  size: number
  open(): AsyncIterable<Uint8Array>
}

async function inputOf(dump: Dump, index: number): Promise<Input> {
  if (typeof dump !== 'string')
    return { name: `stream ${index + 1}`, identity: dump, size: Number.NaN, open: () => dump }
  if (dump === '-') {
    if (process.stdin.isTTY) refuse('Standard input is a terminal. Pipe a dump into it, or name a file.')
    return { name: 'standard input', identity: dump, size: Number.NaN, open: () => process.stdin }
  }
  const found = await stat(dump, { bigint: true }).catch((error) => {
    // What is not a file may be a mistyped URL, with a password in it.
    const name = /@|:\//.test(dump) ? 'that file' : dump
    throw new HeatsinkError(
      'BAD_FILE',
      `Cannot read ${name} (${error.code}). For a server, write redis://host:port.`,
    )
  })
  if (found.isDirectory()) throw new HeatsinkError('BAD_FILE', `${dump} is a folder. Name the dumps in it.`)
  return {
    name: dump,
    identity: `${found.dev} ${found.ino || dump}`,
    size: found.isFile() ? Number(found.size) : Number.NaN,
    open: () => createReadStream(dump, { highWaterMark: CHUNK_BYTES }),
  }
}

export async function scanDumps(dumps: Dump[], plan: Plan): Promise<Outcome> {
  const { top, thresholds, signal } = plan
  if (plan.resume) refuse('Only a live scan can be resumed.')
  const inputs = await Promise.all(dumps.map(inputOf))
  const repeated = inputs.find(
    (input, at) => inputs.findIndex((other) => other.identity === input.identity) < at,
  )
  if (repeated) refuse(`${repeated.name} is named twice, so its keys would count twice.`)

  const census = new Census({ top, thresholds, slots: plan.slots ?? inputs.length > 1 })
  const matches = plan.match === undefined ? undefined : compileGlob(plan.match)
  const nodes: Outcome['nodes'] = inputs.map(({ name }) => ({ node: name, complete: false }))
  const total = inputs.reduce((sum, { size }) => sum + size, 0)
  const times: number[] = []
  const notes = ['Sizes are estimates of the memory that the keys take once loaded.']
  let read = 0

  async function* counted(source: AsyncIterable<Uint8Array>) {
    // A stream that is waiting for data must be told, or Ctrl-C would wait with it.
    if (signal && source instanceof Readable) addAbortSignal(signal, source)
    for await (const chunk of source) {
      signal?.throwIfAborted()
      read += chunk.length
      yield chunk
    }
  }
  const stopProgress = systemClock.every(PROGRESS_MS, () =>
    plan.onProgress?.({ keys: census.keys, bytes: census.bytes, fraction: total ? read / total : undefined }),
  )

  for (const [index, { name, open }] of inputs.entries()) {
    const add = (key: SizedKey) => {
      if (!matches || matches(key.key)) census.add(key, index)
    }
    try {
      const { vendor, version, serverVersion, createdAt, verified } = await readRdb(counted(open()), add)
      const server = `${vendor}${serverVersion ? ` ${serverVersion}` : ''}, RDB ${version}`
      nodes[index] = { node: name, server, complete: true }
      if (!verified) notes.push(`${name} has no checksum, so damage inside a value would go unseen.`)
      if (createdAt !== undefined) times.push(createdAt)
    } catch (error) {
      stopProgress()
      if (signal?.aborted) break
      const code = error instanceof HeatsinkError ? error.code : 'BAD_FILE'
      throw new HeatsinkError(code, `${name}: ${(error as Error).message}`, { cause: error })
    }
  }
  stopProgress()

  return {
    census,
    source: inputs.map(({ name }) => name).join(', '),
    at: times.length ? Math.max(...times) : Date.now(),
    nodes,
    estimated: true,
    gaps: nodes.every(({ complete }) => complete) ? [] : ['The scan was interrupted.'],
    notes,
  }
}
