import { AsyncResource } from 'node:async_hooks'
import type { IncomingMessage, ServerResponse } from 'node:http'
import { HeatsinkError } from '../base/errors.ts'
import { TemplateInference } from '../detect/infer-template.ts'
import type { Engine } from '../engine/engine.ts'
import type { Gateway } from '../engine/overload/gateway.ts'
import { shown } from '../policy/fields.ts'
import { toKey } from '../redis/key.ts'
import type { Adapter } from './adapter.ts'
import { keyArgument } from './warm-items.ts'

type KeyName = string | Buffer

export interface MiddlewareOptions<Request> {
  /** The key or keys that the request is about, named as they are given to the client. */
  key(request: Request): KeyName | readonly KeyName[] | undefined | null
  /** The name under which the route shows in `hotKeys()`. Default: the method and the path's template. */
  route?: string | ((request: Request) => string)
  /** Low-priority requests are shed first. */
  priority?(request: Request): 'low' | 'normal'
}

export type Middleware<Request> = (
  request: Request,
  response: ServerResponse,
  next: (error?: unknown) => void,
) => void

const MAX_ROUTE_LENGTH = 128

function checkOptions({ key: _, route, priority, ...others }: MiddlewareOptions<never>): void {
  const [unknown] = Object.keys(others)
  const problem =
    (unknown !== undefined &&
      `has no option ${shown(unknown)}; it takes key, route and priority, and limits come from the rules`) ||
    (!/^(undefined|string|function)$/.test(typeof route) && 'takes text or a function as route') ||
    (!/^(undefined|function)$/.test(typeof priority) && `takes a function as priority: () => 'low'`)
  if (problem) throw new HeatsinkError('INVALID_ARGUMENT', `middleware() ${problem}`)
}

export function createMiddleware<Request extends Pick<IncomingMessage, 'method' | 'url'>>(
  options: MiddlewareOptions<Request>,
  engine: Engine,
  gateway: Gateway,
  adapter: Adapter,
): Middleware<Request> {
  if (typeof options?.key !== 'function') {
    const message =
      'middleware() needs the key of each request: middleware({ key: (req) => `product:` + req.params.id })'
    throw new HeatsinkError('INVALID_ARGUMENT', message)
  }
  checkOptions(options)
  const paths = new TemplateInference()
  const routeOf = (request: Request): string => {
    const { route } = options
    if (route !== undefined) return typeof route === 'function' ? route(request) : route
    const declared = (request as { route?: { path?: unknown } }).route?.path
    const path = (request.url ?? '/').slice(0, MAX_ROUTE_LENGTH).split('?', 1)[0] as string
    return `${request.method} ${typeof declared === 'string' ? declared : paths.infer(path)}`
  }

  return (request, response, next) => {
    let keys: string[]
    let low: boolean
    try {
      keys = [options.key(request) ?? []]
        .flat()
        .map((key) => toKey(adapter.prefixed(keyArgument(key, 'middleware'))))
      low = options.priority?.(request) === 'low'
      for (const key of keys) {
        const stats = engine.detector.keys.get(key)
        if (stats?.hot) stats.countRoute(String(routeOf(request)).slice(0, MAX_ROUTE_LENGTH))
      }
    } catch (error) {
      next(error)
      return
    }
    // A request that waits is released from a timer, and must not continue in another request's async context.
    const resume = AsyncResource.bind(next)
    gateway.admit(keys, low, (error) => {
      if (!error) return resume()
      // The key's name is not for the public.
      response.statusCode = 429
      response.setHeader('Retry-After', Math.max(Math.ceil(error.retryAfterMs / 1000), 1))
      response.setHeader('Content-Type', 'text/plain; charset=utf-8')
      response.end('Too Many Requests\n')
    })
  }
}
