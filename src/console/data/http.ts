import type { ApiErrorCode } from '../../server/http/errors.ts'
import { Store } from './store.ts'

export type Query = Record<string, string | number | boolean | null | undefined>

export class Failure extends Error {
  readonly code: ApiErrorCode | 'UNREACHABLE'

  constructor(code: Failure['code'], message: string) {
    super(message)
    this.code = code
  }
}

const READ_TIMEOUT_MS = 8000
/** Some changes wait for Redis, or for the receiver of an alert. */
const CHANGE_TIMEOUT_MS = 60_000

/** Counts the answers that said that nobody is signed in. */
export const refusals = new Store(0)

export function withQuery(path: string, query: Query = {}): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== null)
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString()
  return search ? `${path}?${search}` : path
}

/** Rejects only with a `Failure`. */
export async function request<T>(method: string, url: string, body?: unknown): Promise<T> {
  const reading = method === 'GET'
  const unreachable = new Failure(
    'UNREACHABLE',
    reading
      ? 'The server does not answer.'
      : 'The server did not answer, so the change may or may not have been made. Check before you try again.',
  )
  let response: Response
  let answer: unknown
  try {
    response = await fetch(url, {
      method,
      headers: { 'content-type': 'application/json', 'x-heatsink-console': '1' },
      body: body === undefined ? undefined : JSON.stringify(body),
      signal: AbortSignal.timeout(reading ? READ_TIMEOUT_MS : CHANGE_TIMEOUT_MS),
    })
    const isJson = response.headers.get('content-type')?.includes('json')
    answer = await (isJson ? response.json() : response.text())
  } catch {
    throw unreachable
  }
  if (response.ok) return answer as T
  const { code, message = '' } = (answer ?? {}) as { code?: ApiErrorCode; message?: string }
  if (code === 'UNAUTHENTICATED') refusals.set(refusals.value + 1)
  if (code) throw new Failure(code, message)
  // Only a load balancer in front of the server answers in another shape.
  throw response.status >= 500
    ? unreachable
    : new Failure('INVALID_ARGUMENT', `The request was refused with status ${response.status}.`)
}
