// What the manual's samples take for granted: the reader's own clients, database and variables.
import type { Express, RequestHandler } from 'express'
import type { Redis as Client } from 'ioredis'
import type { Logger } from 'pino'
import type { Sink } from '../src/index.ts'

interface Row {
  id: string
}

declare global {
  const attach: typeof import('../src/index.ts').attach
  const Redis: typeof import('ioredis').Redis
  const redis: Client
  const sale: Client
  const sink: Sink
  const other: Sink
  const app: Express
  const handler: RequestHandler
  const log: Logger
  const signal: AbortSignal
  const db: {
    product(id: string): Promise<Row | null>
    allProductIds(): Promise<string[]>
    insert(row: Row): Promise<void>
    update(id: string, changes: object): Promise<void>
    confirm(orderId: string, units: number): Promise<boolean>
  }
  const load: () => Promise<Row[]>
  const row: Row
  const changes: object
  const profile: object
  const yesterday: Date
  const page: number
  const id: string
  const key: string
  const orderId: string
  const table: string
  const token: string
  const url: string
  const userId: string
}
