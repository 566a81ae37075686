import { existsSync } from 'node:fs'
import { join } from 'node:path'
import { fileURLToPath } from 'node:url'
import fastifyStatic from '@fastify/static'
import type { FastifyInstance } from 'fastify'
import { ApiError } from './errors.ts'

/** This file runs from src/server/http in a checkout, and from dist/cli in the package. */
const BUILT = fileURLToPath(
  new URL(import.meta.url.endsWith('.ts') ? '../../../dist/console' : '../console', import.meta.url),
)
const NOT_A_PAGE = /^\/(api|assets)(\/|\?|$)/

/** The console routes in the browser, so each of its links gets the same page. */
export function serveConsole(app: FastifyInstance, folder = BUILT): void {
  // An asset's name holds a hash of its content.
  app.register(fastifyStatic, {
    root: join(folder, 'assets'),
    prefix: '/assets/',
    index: false,
    immutable: true,
    maxAge: '1y',
  })
  app.get('/*', ({ url, headers }, reply) => {
    // A probe or an agent that has a wrong path must not be told that all is well.
    const wantsPage = url === '/' || headers.accept?.includes('text/html')
    if (!wantsPage || NOT_A_PAGE.test(url)) return reply.callNotFound()
    if (!existsSync(join(folder, 'index.html')))
      throw new ApiError('UNAVAILABLE', 'The console is not built. Run "npm run build" in the checkout.')
    return reply.header('cache-control', 'no-cache').sendFile('index.html', folder, { cacheControl: false })
  })
}
