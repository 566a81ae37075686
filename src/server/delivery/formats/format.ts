import { createHmac } from 'node:crypto'
import type { Message } from '../notice.ts'

export interface Request {
  url: URL
  headers?: Record<string, string>
  body: string
}

/** How one kind of receiver is spoken to. */
export interface Format {
  /** The most notices in one message. */
  batch: number
  /** The least time between two messages. What comes up meanwhile goes into one. */
  gapMs: number
  /** For a receiver that forgets an alert unless it is told again. */
  repeatMs?: number
  request(message: Message, url: URL, secret: string | undefined): Request
  /** For a receiver that refuses in the body of a 200. It never quotes that body. */
  refusal?(body: string): string | undefined
}

export function sign(key: string | Buffer, content: string): string {
  return createHmac('sha256', key).update(content).digest('base64')
}

/** Reads a JSON answer whose first present field is 0 for success. */
export function refusalByCode(fields: string[], hints: Record<number, string>): Format['refusal'] {
  return (body) => {
    let code: unknown
    try {
      const answer = JSON.parse(body)
      code = fields.map((field) => answer[field]).find((value) => value !== undefined)
    } catch {}
    if (code === 0) return undefined
    if (typeof code !== 'number') return "The answer is not a bot's. Check the URL."
    return `Refused with code ${code}${hints[code] ? `: ${hints[code]}` : ''}.`
  }
}
