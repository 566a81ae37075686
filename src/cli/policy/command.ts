import { setTimeout as sleep } from 'node:timers/promises'
import { HeatsinkError } from '../../base/errors.ts'
import { checkText } from '../../server/policy/document.ts'
import type * as Api from '../../server/policy/schemas.ts'
import { EXIT } from '../connection.ts'
import { ServerClient } from '../server-client.ts'
import type { ServerFlags } from '../server-options.ts'
import { painterFor } from '../terminal.ts'
import { Draft, stamped, withoutStamp } from './draft.ts'
import { diffLines, explanationLines, historyLines, problemLines, rolloutLines, safeLines } from './view.ts'

const POLL_MS = 100

interface ChangeFlags extends ServerFlags {
  message?: string
  base?: number
  wait?: number
}

const paint = painterFor(process.stdout)

function print({ json }: ServerFlags, result: unknown, lines: () => string[]): void {
  for (const line of json ? [JSON.stringify(result, null, 2)] : lines()) console.log(line)
}

export async function get(version: number | undefined, flags: ServerFlags): Promise<void> {
  const path = version === undefined ? '/api/policy' : `/api/policy/versions/${version}`
  const document = await new ServerClient(flags).get<Api.PolicyDocument>(path)
  const text = version === undefined ? stamped(document) : withoutStamp(document.text)
  // A file gets every byte as it was written.
  if (flags.json || process.stdout.isTTY) print(flags, document, () => safeLines(text))
  else process.stdout.write(text)
}

export async function check(file: string, flags: ServerFlags): Promise<void> {
  const { whole } = new Draft(file)
  const { valid, errors, warnings } = flags.server
    ? await new ServerClient(flags).call<Api.PolicyCheck>('POST', '/api/policy/check', { text: whole })
    : checkText(whole)
  print(flags, { valid, errors, warnings }, () => [
    ...problemLines('error', errors),
    ...problemLines('warning', warnings),
    ...(valid ? ['The policy is valid.'] : []),
  ])
  if (!valid) process.exitCode = EXIT.error
  else if (warnings.length > 0) process.exitCode = EXIT.findings
}

export async function diff(
  file: string | undefined,
  flags: ServerFlags & { from?: number; to?: number },
): Promise<void> {
  const { from, to } = flags
  if (file === undefined ? from === undefined : (from ?? to) !== undefined)
    throw new HeatsinkError(
      'INVALID_ARGUMENT',
      'Give either a file, or --from <version> with an optional --to.',
    )
  const server = new ServerClient(flags)
  let result: { from: number; to: number | null; diff: string }
  if (file === undefined) result = await server.get<Api.PolicyDiff>('/api/policy/diff', { from, to })
  else {
    const draft = new Draft(file)
    draft.warnings()
    const { version, diff } = await server.call<Api.PolicyCheck>('POST', '/api/policy/check', {
      text: draft.text,
    })
    result = { from: version, to: null, diff }
  }
  print(flags, result, () => diffLines(result.diff, paint))
  if (result.diff !== '') process.exitCode = EXIT.findings
}

export async function apply(file: string, flags: ChangeFlags & { force?: boolean }): Promise<void> {
  const draft = new Draft(file)
  draft.warnings()
  const server = new ServerClient(flags)
  const current = await server.get<Api.PolicyDocument>('/api/policy')
  const baseVersion = flags.force ? current.version : (flags.base ?? draft.baseOn(current))
  // Of the file as it is, so that they have its line numbers.
  const { warnings } = await server.call<Api.PolicyCheck>('POST', '/api/policy/check', { text: draft.whole })
  const edit: Api.PolicyEdit = { text: draft.text, baseVersion, message: flags.message }
  const applied = await server.call<Api.AppliedPolicy>('PUT', '/api/policy', edit)
  try {
    draft.restamp(applied)
  } catch (error) {
    console.error(
      `warning: ${(error as Error).message}. To apply this file again, give --base ${applied.version}.`,
    )
  }
  await report(server, { ...applied, warnings }, flags)
}

export async function rollback(version: number, flags: ChangeFlags): Promise<void> {
  const server = new ServerClient(flags)
  const body = { version, baseVersion: flags.base, message: flags.message }
  await report(server, await server.call<Api.AppliedPolicy>('POST', '/api/policy/rollback', body), flags)
}

async function report(server: ServerClient, applied: Api.AppliedPolicy, flags: ChangeFlags): Promise<void> {
  const { version, changed, diff, warnings } = applied
  const outcome = changed
    ? `Applied as version ${version}.`
    : `Version ${version} is the same, so nothing changed.`
  // At once, since the change stands even if the wait fails.
  if (!flags.json)
    print(flags, applied, () => [...diffLines(diff, paint), ...problemLines('warning', warnings), outcome])
  const rollout = flags.wait === undefined ? undefined : await rolloutWithin(server, version, flags.wait)
  print(flags, { ...applied, rollout }, () => (rollout ? rolloutLines(rollout, paint) : []))
}

async function rolloutWithin(server: ServerClient, version: number, ms: number): Promise<Api.Rollout> {
  const deadline = performance.now() + ms
  for (;;) {
    const rollout = await server.get<Api.Rollout>('/api/policy/rollout')
    if (rollout.version >= version && rollout.applied === rollout.agents) return rollout
    if (performance.now() >= deadline) {
      process.exitCode = EXIT.incomplete
      return rollout
    }
    await sleep(POLL_MS)
  }
}

export async function status(flags: ServerFlags): Promise<void> {
  const rollout = await rolloutWithin(new ServerClient(flags), 0, 0)
  print(flags, rollout, () => rolloutLines(rollout, paint))
}

export async function history(flags: ServerFlags & { limit: number }): Promise<void> {
  const entries = await new ServerClient(flags).get<Api.PolicyEntry[]>('/api/policy/versions', {
    limit: flags.limit,
  })
  print(flags, entries, () => historyLines(entries, paint))
}

export async function explain(
  key: string,
  flags: ServerFlags & { deployment?: string; service?: string },
): Promise<void> {
  const { deployment, service } = flags
  const explanation = await new ServerClient(flags).get<Api.Explanation>('/api/policy/explain', {
    key,
    deployment,
    service,
  })
  print(flags, explanation, () => explanationLines(explanation, paint))
}
