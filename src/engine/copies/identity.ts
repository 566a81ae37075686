import { randomBytes } from 'node:crypto'

/** Sends a command to the original's primary. */
export type Question = (name: string, ...args: string[]) => Promise<unknown>

/**
 * Whose view of a key a copy holds. Copies are kept apart by user, so that nobody is served what Redis would
 * have refused them. A dedicated server may hold copies for many servers and dbs, so there these count too.
 */
export interface Viewer {
  user: string
  /** The original's server and db, for copies on a dedicated server. */
  source?: string
}

export async function viewerOf(ask: Question, dedicated: boolean): Promise<Viewer> {
  const client = await ask('client', 'info').then(String, async (error: Error) => {
    if (dedicated) throw error
    return ` user=${await ask('acl', 'whoami')}`
  })
  const user = find(/ user=(\S+)/, client)
  if (!dedicated) return { user }
  const server = find(/^run_id:(\w{16})/m, String(await ask('info', 'server')))
  return { user, source: `${server}/${find(/ db=(\d+)/, client)}` }
}

/** The part of a copy's name that stands for its viewer. It has no colon, so it cannot run into the key. */
export function scopeOf({ user, source }: Viewer): string {
  return encodeURIComponent(user) + (source ? `@${source}` : '')
}

/** The shape of raw replies on this connection: its protocol, and how its client parses maps and numbers. */
export async function dialectOf(ask: Question): Promise<string> {
  const hello = await ask('hello').catch(() => undefined)
  const flat = Array.isArray(hello)
  const items: unknown[] = flat ? hello : Object.entries(hello ?? {}).flat()
  const at = items.findIndex((item) => String(item) === 'proto')
  // A shape that cannot be told is shared with nobody.
  if (at < 0) return randomBytes(6).toString('hex')
  const protocol = items[at + 1]
  return `${protocol}${flat ? '' : 'm'}${typeof protocol === 'number' ? '' : 's'}`
}

function find(pattern: RegExp, text: string): string {
  const found = pattern.exec(text)?.[1]
  if (found === undefined) throw new Error('The server does not say which user, db and server this is')
  return found
}
