import * as z from 'zod'
import type { Api, Route } from './api.ts'

type Described = Omit<Route, 'handle'>

const failure = z.object({ code: z.string(), message: z.string() })

function jsonSchema(schema: z.ZodType, io: 'input' | 'output'): z.core.JSONSchema.BaseSchema {
  const { $schema: _, ...rest } = z.toJSONSchema(schema, { io, unrepresentable: 'any' })
  return rest
}

function parameters(schema: z.ZodObject | undefined, place: 'path' | 'query'): object[] {
  const { properties = {}, required = [] } = schema ? jsonSchema(schema, 'input') : {}
  return Object.entries(properties).map(([name, schema]) => ({
    name,
    in: place,
    required: required.includes(name),
    schema,
  }))
}

function operation({
  method,
  path,
  summary,
  role,
  params,
  query,
  body,
  result,
  contentType,
}: Described): object {
  const content = (schema: z.ZodType, io: 'input' | 'output', type = 'application/json'): object => ({
    [type]: { schema: jsonSchema(schema, io) },
  })
  return {
    operationId:
      method.toLowerCase() +
      path.replace(/^\/api/, '').replace(/\W+(\w)/g, (_, first) => first.toUpperCase()),
    summary,
    description: role === 'anyone' ? 'Needs no token.' : `Needs the ${role} role.`,
    security: role === 'anyone' ? [] : [{ token: [] }],
    parameters: [...parameters(params, 'path'), ...parameters(query, 'query')],
    requestBody: body && { required: true, content: content(body, 'input') },
    responses: {
      ...(result
        ? { 200: { description: 'Done', content: content(result, 'output', contentType) } }
        : { 204: { description: 'Done' } }),
      default: { description: 'Refused or failed', content: content(failure, 'output') },
    },
  }
}

export function serveOpenApi(api: Api, version: string): void {
  let document: object | undefined
  const describe = (): object => {
    const paths: Record<string, Record<string, object>> = {}
    for (const route of api.routes) {
      const path = route.path.replace(/:(\w+)/g, '{$1}')
      paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route) }
    }
    return {
      openapi: '3.1.0',
      info: { title: 'Heatsink', version },
      paths,
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    }
  }
  api.route({
    method: 'GET',
    path: '/api/openapi.json',
    summary: 'This description',
    role: 'anyone',
    result: z.unknown(),
    handle: () => (document ??= describe()),
  })
}
