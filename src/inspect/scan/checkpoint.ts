import { createHash } from 'node:crypto'
import { readFile, rename, rm, writeFile } from 'node:fs/promises'
import { HeatsinkError } from '../../base/errors.ts'
import type { SavedCensus } from './census.ts'
import type { Position } from './walk.ts'

const FORMAT = 'heatsink-scan-progress/1'

/** The scan of one shard. */
export interface ShardProgress {
  /** The server that is read. A cursor means nothing to another one, or to this one after a restart. */
  address: string
  runId: string | undefined
  expectedKeys: number | undefined
  position: Position
  denied: string[]
}

export interface Progress {
  /** What must be the same for a scan to go on. */
  settings: Record<string, unknown>
  startedAt: number
  census: SavedCensus
  shards: (ShardProgress | null)[]
}

const digestOf = (text: string) => createHash('sha256').update(text).digest('hex')

export async function loadProgress(
  path: string,
  settings: Progress['settings'],
): Promise<Progress | undefined> {
  const bytes = await readFile(path).catch((error) => {
    if (error.code !== 'ENOENT') throw new HeatsinkError('BAD_FILE', `Cannot read ${path} (${error.code}).`)
  })
  if (!bytes?.length) return undefined
  const [head, body = ''] = new TextDecoder().decode(bytes).split(/\r?\n/)
  if (head !== `${FORMAT} ${digestOf(body)}`) {
    throw new HeatsinkError(
      'BAD_FILE',
      `${path} is not a scan's progress file, or is damaged. Name a new file.`,
    )
  }
  const progress: Progress = JSON.parse(body)
  const changed = Object.keys(settings).filter(
    (name) => JSON.stringify(settings[name]) !== JSON.stringify(progress.settings[name]),
  )
  if (!changed.length) return progress
  const fix = 'Repeat that scan, or delete the file to start again.'
  throw new HeatsinkError(
    'INVALID_ARGUMENT',
    `${path} is from a scan that differs in ${changed.join(', ')}. ${fix}`,
  )
}

/** The progress is captured before the first await, and a crash leaves the earlier file whole. */
export async function saveProgress(path: string, progress: Progress): Promise<void> {
  const body = JSON.stringify(progress)
  const draft = `${path}.${process.pid}.tmp`
  try {
    await writeFile(draft, `${FORMAT} ${digestOf(body)}\n${body}\n`, { mode: 0o600 })
    await rename(draft, path)
  } catch (error) {
    await rm(draft, { force: true }).catch(() => {})
    throw new HeatsinkError('BAD_FILE', `Cannot write ${path} (${(error as NodeJS.ErrnoException).code}).`)
  }
}
