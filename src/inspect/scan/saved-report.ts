import * as z from 'zod/mini'

const usage = { keys: z.number(), bytes: z.number() }
const keys = z.array(z.looseObject({ db: z.number(), key: z.string(), bytes: z.number() }))
export const savedReport = z.looseObject({
  ...usage,
  format: z.literal('heatsink-scan/1'),
  at: z.number().check(z.gte(0), z.lte(8.64e15)),
  complete: z.boolean(),
  biggest: keys,
  longest: keys,
  templates: z.array(z.looseObject({ ...usage, template: z.string() })),
})

/** The first field that `savedReport` refused. Undefined for any other error. */
export function refusedField(error: unknown): string | undefined {
  return error instanceof z.core.$ZodError ? error.issues[0]?.path.join('.') || 'format' : undefined
}
