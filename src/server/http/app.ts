import { type FastifyInstance, type FastifyReply, fastify } from 'fastify'
import type { Logger } from 'pino'
import { ApiError, asApiError } from './errors.ts'

const MAX_BODY_BYTES = 2 * 1024 * 1024

const HEADERS = {
  'content-security-policy':
    "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'",
  'x-content-type-options': 'nosniff',
  // The console's URLs hold key names.
  'referrer-policy': 'no-referrer',
}

/** The HTTP server, with its limits, headers and the one shape of its errors. */
export function createApp(log: Logger): FastifyInstance {
  const answer = (error: unknown, reply: FastifyReply): void => {
    let known = asApiError(error)
    if (!known) {
      const { message, stack } = error as Error
      log.error({ route: reply.request.routeOptions.url, stack }, `A request failed: ${message}`)
      known = new ApiError(
        'INTERNAL',
        'The server failed. Its log has the cause; check that its database is up.',
      )
    }
    if (known.status === 401) reply.header('www-authenticate', 'Bearer')
    reply.code(known.status).send({ code: known.code, message: known.message })
  }
  const app = fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: 30_000,
    forceCloseConnections: 'idle',
    routerOptions: { maxParamLength: 2000 },
    frameworkErrors: (error, _, reply) => answer(error, reply),
  })
  // A form on another site can send text/plain, but not JSON.
  app.removeContentTypeParser(['text/plain', 'application/json'])
  const parseJson = app.getDefaultJsonParser('error', 'error')
  // Many clients set the type on every request, also on one with no body.
  app.addContentTypeParser<string>('application/json', { parseAs: 'string' }, (request, body, done) =>
    body === '' ? done(null) : parseJson(request, body, done),
  )
  app.addHook('onRequest', (_, reply, done) => {
    reply.headers(HEADERS)
    done()
  })
  app.setErrorHandler((error, _, reply) => answer(error, reply))
  app.setNotFoundHandler((_, reply) =>
    answer(new ApiError('NOT_FOUND', 'No such operation. /api/openapi.json lists them.'), reply),
  )
  return app
}
