import { access, constants, realpath, writeFile } from 'node:fs/promises'
import { dirname, resolve } from 'node:path'
import { HeatsinkError } from '../../base/errors.ts'
import { looksLikeUrl } from '../../inspect/connect/url.ts'
import { scanToCsv } from '../../inspect/scan/csv.ts'
import { scanToHtml } from '../../inspect/scan/html.ts'
import { refuse } from '../../inspect/scan/options.ts'
import type { ScanReport } from '../../inspect/scan/types.ts'

export interface Outputs {
  json?: boolean
  csv?: string
  html?: string
}

const isFile = (path: string | undefined): path is string => path !== undefined && path !== '-'
const placeOf = (path: string) => realpath(path).catch(() => resolve(path))
const cannotWrite = (path: string) => (error: NodeJS.ErrnoException) => {
  throw new HeatsinkError('BAD_FILE', `Cannot write ${path} (${error.code}).`)
}

/** Before the scan, so that a slip costs neither a long wait nor an input file. */
export async function checkOutputs({ json, csv, html }: Outputs, inputs: (string | undefined)[]) {
  if ([json, csv === '-', html === '-'].filter(Boolean).length > 1) {
    refuse('Only one of --json, --csv - and --html - can have standard output.')
  }
  const taken = new Set(await Promise.all(inputs.filter(isFile).map(placeOf)))
  for (const path of [csv, html].filter(isFile)) {
    if (!path || looksLikeUrl(path) || /\.rdb$/i.test(path)) {
      refuse('--csv and --html each take the name of the file to write, which cannot be a URL or a dump.')
    }
    const place = await placeOf(path)
    if (taken.has(place)) refuse(`${path} is named twice, and would be overwritten.`)
    taken.add(place)
    await access(path, constants.W_OK)
      .catch((error) =>
        error.code === 'ENOENT' ? access(dirname(place), constants.W_OK) : Promise.reject(error),
      )
      .catch(cannotWrite(path))
  }
}

export async function writeOutputs(report: ScanReport, { csv, html }: Outputs): Promise<void> {
  const write = async (path: string, text: string) =>
    path === '-' ? process.stdout.write(text) : writeFile(path, text).catch(cannotWrite(path))
  if (csv) await write(csv, scanToCsv(report))
  if (html) await write(html, scanToHtml(report))
}
