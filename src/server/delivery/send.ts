import { unescape as percentDecoded } from 'node:querystring'
import type { Jobs } from '../jobs.ts'
import { alertmanager } from './formats/alertmanager.ts'
import { dingtalk, feishu, slack } from './formats/chat.ts'
import type { Format, Request } from './formats/format.ts'
import { webhook } from './formats/webhook.ts'
import type { Message } from './notice.ts'
import type { ChannelKind, NewChannel } from './schemas.ts'

export const FORMATS: Record<ChannelKind, Format> = { webhook, alertmanager, slack, dingtalk, feishu }

export const TIMEOUT_MS = 10_000
const MAX_ANSWER_BYTES = 16_384
/** These blame the message, and the next one may do better. */
const BAD_MESSAGE = [400, 413, 422]

export interface Failure {
  /** Holds nothing of the URL, the secret or the receiver's answer. */
  error: string
  badMessage?: boolean
  retryAfterMs?: number
}

/** Resolves to undefined if the receiver took the message. */
export async function send(channel: NewChannel, message: Message, jobs: Jobs): Promise<Failure | undefined> {
  const format = FORMATS[channel.kind]
  const request = format.request(message, new URL(channel.url), channel.secret)
  const patience = new AbortController()
  const giveUp = (): void => patience.abort()
  const stopTimer = jobs.clock.every(TIMEOUT_MS, giveUp)
  jobs.signal.addEventListener('abort', giveUp)
  try {
    const response = await post(request, patience.signal)
    if (!response.ok) return failureOf(response)
    const error = format.refusal?.(await startOf(response))
    return error === undefined ? undefined : { error }
  } catch (error) {
    if (patience.signal.aborted) return { error: `No answer within ${TIMEOUT_MS / 1000} s.` }
    // Only the code: a message may quote the URL or a header.
    const { cause } = error as { cause?: { code?: string } }
    return { error: `Cannot reach the receiver${cause?.code ? ` (${cause.code})` : ''}.` }
  } finally {
    stopTimer()
    jobs.signal.removeEventListener('abort', giveUp)
    // Lets go of an answer that was not read to its end.
    giveUp()
  }
}

function post({ url, headers, body }: Request, signal: AbortSignal): Promise<Response> {
  const login = url.username || url.password ? percentDecoded(`${url.username}:${url.password}`) : undefined
  url.username = url.password = ''
  return fetch(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      'user-agent': 'Heatsink',
      ...(login && { authorization: `Basic ${Buffer.from(login).toString('base64')}` }),
      ...headers,
    },
    body,
    redirect: 'manual',
    signal,
  })
}

function failureOf({ status, headers }: Response): Failure {
  const hint = status >= 300 && status < 400 ? ' Redirects are not followed: give the final URL.' : ''
  return {
    error: `The receiver answered HTTP ${status}.${hint}`,
    badMessage: BAD_MESSAGE.includes(status),
    retryAfterMs: Number(headers.get('retry-after')) * 1000 || undefined,
  }
}

async function startOf({ body }: Response): Promise<string> {
  let bytes = Buffer.alloc(0)
  for await (const chunk of body ?? []) {
    bytes = Buffer.concat([bytes, chunk])
    if (bytes.length > MAX_ANSWER_BYTES) break
  }
  return bytes.toString()
}
