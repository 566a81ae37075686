import { HeatsinkError } from '../base/errors.ts'
import { secretFromEnv } from '../base/secret.ts'
import { visible } from '../inspect/text.ts'
import type { ServerFlags } from './server-options.ts'

const TIMEOUT_MS = 15_000

type Query = Record<string, string | number | undefined>

/** Calls the HTTP API of `heatsink serve`. A refusal is thrown with the server's own message. */
export class ServerClient {
  readonly url: string
  readonly token: string

  constructor({ server }: ServerFlags) {
    const refuse = (problem: string): never => {
      throw new HeatsinkError('INVALID_ARGUMENT', problem)
    }
    const given = server?.trim() || refuse('Give the server with --server <url>, or set HEATSINK_SERVER.')
    const url = URL.canParse(given) ? new URL(given) : undefined
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password || url.search || url.hash)
      refuse("The server's URL must be like http://127.0.0.1:7380, with no login or query.")
    this.url = String(url).replace(/\/+$/, '')
    this.token =
      secretFromEnv('HEATSINK_TOKEN')?.trim() || refuse("Set HEATSINK_TOKEN to one of the server's tokens.")
    // Otherwise fetch would refuse it with an error that shows it.
    if (/[^ -~]/.test(this.token))
      refuse('HEATSINK_TOKEN has a line break, or a character that is not ASCII.')
  }

  get<Result>(path: string, query: Query = {}): Promise<Result> {
    const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, String(value)]],
    )
    return this.call('GET', given.length > 0 ? `${path}?${new URLSearchParams(given)}` : path)
  }

  async call<Result>(method: string, path: string, body?: object): Promise<Result> {
    let response: Response
    let text: string
    try {
      response = await fetch(this.url + path, {
        method,
        headers: {
          authorization: `Bearer ${this.token}`,
          ...(body && { 'content-type': 'application/json' }),
        },
        body: body && JSON.stringify(body),
        redirect: 'manual',
        signal: AbortSignal.timeout(TIMEOUT_MS),
      })
      text = await response.text()
    } catch (error) {
      const { message, cause } = error as Error & { cause?: NodeJS.ErrnoException }
      throw new HeatsinkError(
        'CONNECT_FAILED',
        `No answer from ${this.url}: ${cause?.code ?? cause?.message ?? message}.`,
      )
    }
    if (response.status === 204) return undefined as Result
    const answer = response.headers.get('content-type')?.includes('json') ? JSON.parse(text) : undefined
    if (response.ok && answer !== undefined) return answer
    if (typeof answer?.message === 'string')
      throw new Error(answer.message.split('\n').map(visible).join('\n'))
    const location = response.headers.get('location')
    const hint = location ? `It points to ${visible(location)}.` : 'Is that where heatsink serve listens?'
    throw new HeatsinkError(
      'CONNECT_FAILED',
      `${this.url} answered with the status ${response.status}. ${hint}`,
    )
  }
}
