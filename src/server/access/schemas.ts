import * as z from 'zod'
import { name, time } from '../http/fields.ts'

export const role = z.enum(['agent', 'viewer', 'operator', 'admin'])
export type Role = z.output<typeof role>

/** Whoever holds a token. */
export interface Actor {
  name: string
  role: Role
  tokenHash: string
}

/** The actor of what the server does by itself. */
export const SERVER: Pick<Actor, 'name'> = { name: 'heatsink' }

export const session = z.object({ name: z.string(), role })
export type Session = z.output<typeof session>

export const newToken = z.strictObject({ name, role })
export const token = z.object({
  id: z.string(),
  name: z.string(),
  role,
  createdAt: time,
  createdBy: z.string(),
})
export type Token = z.output<typeof token>
export const createdToken = token.extend({ token: z.string().describe('Shown this once') })
export type CreatedToken = z.output<typeof createdToken>

export const auditEntry = z.object({
  id: z.string(),
  at: time,
  actor: z.string(),
  action: z.string(),
  summary: z.string(),
  deployment: z.string().nullable(),
  key: z.string().nullable(),
})
export type AuditEntry = z.output<typeof auditEntry>
