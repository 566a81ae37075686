import * as z from 'zod'
import { duration, millisecondsOf, name, text, time } from '../http/fields.ts'

const pem = text(100_000).refine(
  (value) => value.includes('-----BEGIN'),
  'must be PEM text with its "-----BEGIN" line, and not a path',
)

export const connection = z.strictObject({
  url: text(4000).describe(
    'redis://host:port, rediss://host:port or redis+sentinel://host:port,host:port/name',
  ),
  username: text(1000).optional(),
  password: text(4000).optional(),
  sentinelUsername: text(1000).optional(),
  sentinelPassword: text(4000).optional(),
  tlsCa: pem.optional(),
  tlsCert: pem.optional(),
  tlsKey: pem.optional(),
  tlsServername: text(255).optional(),
})
export type Connection = z.output<typeof connection>

const timeOfDay = z.string().regex(/^([01]?\d|2[0-3]):[0-5]\d$/, 'must be a time of day, such as "03:00"')

const timeZone = text(100).refine((value) => {
  try {
    return Boolean(new Intl.DateTimeFormat('en', { timeZone: value }))
  } catch {
    return false
  }
}, 'must be a time zone, such as "Asia/Shanghai" or "UTC"')

export const scanWindow = z
  .strictObject({ from: timeOfDay, to: timeOfDay, timeZone })
  .refine(
    ({ from, to }) => from.padStart(5, '0') !== to.padStart(5, '0'),
    'must end at another time than it starts',
  )
export type ScanWindow = z.output<typeof scanWindow>

export const schedule = z.strictObject({
  doctorEvery: duration
    .refine((value) => !(millisecondsOf(value) < 10_000), 'must be 10s or more')
    .nullable()
    .describe('Null turns scheduled checks off'),
  scanWindow: scanWindow.nullable().describe('One scan a day runs in it. Null turns scheduled scans off'),
})
export type Schedule = z.output<typeof schedule>

export const newDeployment = z.strictObject({
  name: name.optional().describe('By default, the name that its agents have, or else its lowest address'),
  connection,
  schedule: schedule.partial().optional(),
})
export type NewDeployment = z.output<typeof newDeployment>

export const deploymentChange = z.strictObject({
  connection: connection
    .nullable()
    .optional()
    .describe('Replaces the whole connection, passwords included. Null forgets it. Left out, it stays'),
  schedule: schedule.partial().optional(),
})
export type DeploymentChange = z.output<typeof deploymentChange>

export const deployment = z.object({
  name: z.string(),
  createdAt: time,
  url: z.string().nullable().describe('Without user and password. Null if only agents report on it'),
  username: z.string().nullable(),
  hasPassword: z.boolean(),
  hasClientCertificate: z.boolean(),
  nodes: z.array(z.string()).describe('The addresses by which it is recognised'),
  schedule,
})
export type Deployment = z.output<typeof deployment>

/** In a query or a body. */
export const whichDeployment = name.optional().describe('May be left out when there is only one')
