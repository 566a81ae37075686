import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify'
import * as z from 'zod'
import type { Access } from '../access/access.ts'
import type { Actor, Role } from '../access/schemas.ts'
import { ApiError } from './errors.ts'

type Parsed<Schema> = Schema extends z.ZodType ? z.output<Schema> : undefined
type Optional = z.ZodType | undefined

export interface Call<Params, Query, Body> {
  params: Params
  query: Query
  body: Body
  actor: Actor
  request: FastifyRequest
  reply: FastifyReply
}

/** One operation. The same description checks the request, types the handler and makes the OpenAPI document. */
export interface Route<
  Params extends z.ZodObject | undefined = z.ZodObject | undefined,
  Query extends z.ZodObject | undefined = z.ZodObject | undefined,
  Body extends Optional = Optional,
  Result extends Optional = Optional,
> {
  method: 'GET' | 'POST' | 'PUT' | 'DELETE'
  /** With `:name` for each of `params`. A key's name goes in the query or the body, never here. */
  path: string
  summary: string
  role: Role | 'anyone'
  params?: Params
  query?: Query
  body?: Body
  /** Without one, the answer is 204. */
  result?: Result
  /** For a result that is a string and not JSON. */
  contentType?: string
  handle(
    call: Call<Parsed<Params>, Parsed<Query>, Parsed<Body>>,
  ): Result extends z.ZodType ? z.output<Result> | Promise<z.output<Result>> : void | Promise<void>
}

const NOBODY: Actor = { name: 'anyone', role: 'viewer', tokenHash: '' }
const MAX_PROBLEMS = 5

export class Api {
  readonly app: FastifyInstance
  readonly routes: Omit<Route, 'handle'>[] = []
  private readonly access: Access

  constructor(app: FastifyInstance, access: Access) {
    this.app = app
    this.access = access
  }

  route<
    Params extends z.ZodObject | undefined = undefined,
    Query extends z.ZodObject | undefined = undefined,
    Body extends Optional = undefined,
    Result extends Optional = undefined,
  >(route: Route<Params, Query, Body, Result>): void {
    this.routes.push(route)
    const actors = new WeakMap<FastifyRequest, Actor>()
    this.app.route({
      method: route.method,
      url: route.path,
      // Before the body is read, so that a stranger cannot make the server parse one.
      onRequest: async (request) => {
        if (route.role !== 'anyone') actors.set(request, await this.access.admit(request.raw, route.role))
      },
      ...(route.role === 'anyone' && route.body && { bodyLimit: 4096 }),
      handler: async (request, reply) => {
        const result = await route.handle({
          params: parse(route.params, request.params, 'the path'),
          query: parse(route.query, request.query, 'the query'),
          body: parse(route.body, request.body ?? {}, 'the body'),
          actor: actors.get(request) ?? NOBODY,
          request,
          reply,
        })
        reply.header('cache-control', 'no-store')
        if (!route.result) return reply.code(204).send()
        return route.contentType ? reply.type(route.contentType).send(result) : reply.send(result)
      },
    })
  }
}

function parse<Schema extends Optional>(
  schema: Schema | undefined,
  input: unknown,
  where: string,
): Parsed<Schema> {
  const result = schema?.safeParse(input)
  if (!result || result.success) return result?.data as Parsed<Schema>
  const problems = result.error.issues
    .slice(0, MAX_PROBLEMS)
    .map(({ path, message }) => `${z.core.toDotPath(path) || where}: ${message.slice(0, 300)}`)
  throw new ApiError('INVALID_ARGUMENT', problems.join('; '))
}
