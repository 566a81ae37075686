import * as z from 'zod/mini'
import { HeatsinkError } from '../base/errors.ts'
import { secretFromEnv } from '../base/secret.ts'
import { parsed, section } from '../policy/fields.ts'
import { AGENT_PATH, MAX_NAME_LENGTH } from './protocol.ts'

export interface ServerOptions {
  /** Where `heatsink serve` listens, such as `http://heatsink:7380`. */
  url: string
  /** One with the agent role. Default: `HEATSINK_TOKEN`, or the file that `HEATSINK_TOKEN_FILE` names. */
  token?: string | undefined
  /** What the console calls this application, and what rules target. Default: `OTEL_SERVICE_NAME`, or `app`. */
  service?: string | undefined
  /** The server's name for this Redis. By default the server knows it by its addresses. */
  deployment?: string | undefined
}

export interface ServerSettings {
  /** Of the WebSocket. */
  url: string
  token: string | undefined
  service: string | undefined
  deployment: string | undefined
}

function socketUrl(value: unknown): string | undefined {
  if (typeof value !== 'string' || !URL.canParse(value)) return undefined
  const { protocol, host, pathname, username, password, search } = new URL(value)
  if (!/^(http|ws)s?:$/.test(protocol) || username || password || search) return undefined
  return `${protocol.replace('http', 'ws')}//${host}${pathname.replace(/\/+$/, '')}${AGENT_PATH}`
}

const isName = (text: string): boolean =>
  text !== '' && text.length <= MAX_NAME_LENGTH && text.isWellFormed() && !/\p{Cc}/u.test(text)

const name = z.optional(
  parsed(`a name of up to ${MAX_NAME_LENGTH} characters`, (value) =>
    typeof value === 'string' && isName(value.trim()) ? value.trim() : undefined,
  ),
)

// The two that may hold a secret are checked by hand, since an error would show what was given.
const schema = section({ url: z.unknown(), token: z.optional(z.unknown()), service: name, deployment: name })

export function parseServerOptions(options: unknown): ServerSettings {
  const refuse = (problem: string): never => {
    throw new HeatsinkError('INVALID_ARGUMENT', problem)
  }
  if (typeof options !== 'object' || options === null)
    return refuse('server must be an object: { url, token }')
  const url =
    socketUrl((options as ServerOptions).url) ??
    refuse(
      'The server\'s url must be like "http://heatsink:7380", with no login or query; the token goes apart',
    )
  const { data, error } = schema.safeParse(options)
  if (!data)
    return refuse(
      error.issues.map(({ path, message }) => `${['server', ...path].join('.')} ${message}`).join('; '),
    )
  const token = data.token ?? secretFromEnv('HEATSINK_TOKEN')
  if (token !== undefined && typeof token !== 'string') return refuse('server.token must be text')
  const service = data.service ?? name.safeParse(process.env.OTEL_SERVICE_NAME).data
  return { url, token: token?.trim() || undefined, service, deployment: data.deployment }
}
