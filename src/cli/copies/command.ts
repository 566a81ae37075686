import { place as findPlace, listCopies } from '../../inspect/copies/public.ts'
import { type ConnectionFlags, connectionOf } from '../connection.ts'
import { painterFor } from '../terminal.ts'
import { copiesText, placementText } from './text.ts'

interface Flags extends ConnectionFlags {
  on?: string
  user?: string
  node?: string
  json?: boolean
}

export async function copies(url: string, key: string, flags: Flags): Promise<void> {
  const list = await listCopies(url, key, { ...connectionOf(flags), on: flags.on, user: flags.user })
  console.log(flags.json ? JSON.stringify(list, null, 2) : copiesText(list, painterFor(process.stdout)))
}

export async function place(url: string, key: string | undefined, flags: Flags): Promise<void> {
  const found = await findPlace(url, { key, node: flags.node }, connectionOf(flags))
  console.log(flags.json ? JSON.stringify(found, null, 2) : placementText(found, painterFor(process.stdout)))
}
