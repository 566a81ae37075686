import { type Actor, SERVER } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import type { Db } from '../storage/tables.ts'
import { type Side, unifiedDiff } from './diff.ts'
import type { AppliedPolicy, PolicyDocument } from './schemas.ts'

/** The topic of changes to the policy. */
export const POLICY = 'policy'

const MAX_VERSIONS = 1000

export const NO_POLICY: PolicyDocument = {
  version: 0,
  text: 'rules: []\n',
  author: SERVER.name,
  message: '',
  at: 0,
}

export async function latestVersion(db: Db): Promise<PolicyDocument> {
  const row = await db
    .selectFrom('policies')
    .selectAll()
    .orderBy('version', 'desc')
    .limit(1)
    .executeTakeFirst()
  return row ?? NO_POLICY
}

export async function versionOf(db: Db, version: number): Promise<PolicyDocument> {
  if (version === 0) return NO_POLICY
  return db
    .selectFrom('policies')
    .selectAll()
    .where('version', '=', version)
    .executeTakeFirstOrThrow(() => new ApiError('NOT_FOUND', `The policy has no version ${version}.`))
}

export function diffOf(from: PolicyDocument, to: Side | PolicyDocument): string {
  const side = ({ version, text }: PolicyDocument): Side => ({ name: `version ${version}`, text })
  return unifiedDiff(side(from), 'version' in to ? side(to) : to)
}

export interface Edit {
  text: string
  message: string
  /** Without it, the edit replaces whatever is there. */
  baseVersion: number | undefined
  /** The version that a rollback brings back. */
  restores?: number
}

/** Makes a version, unless the text is the current one. So sending an edit twice is harmless. */
export async function saveVersion(
  { changes, clock }: Core,
  actor: Actor,
  { text, message, baseVersion, restores }: Edit,
): Promise<Omit<AppliedPolicy, 'warnings'>> {
  const { before, after } = await changes.commit({
    topic: POLICY,
    actor,
    async write(db) {
      const before = await latestVersion(db)
      if (before.text === text) return { before, after: before }
      if (baseVersion !== undefined && baseVersion !== before.version) throw conflict(before, baseVersion)
      const after = { version: before.version + 1, text, author: actor.name, message, at: clock.now() }
      await db.insertInto('policies').values(after).execute()
      await db
        .deleteFrom('policies')
        .where('version', '<=', after.version - MAX_VERSIONS)
        .execute()
      return { before, after }
    },
    audit({ before, after }) {
      if (before === after) return undefined
      if (restores !== undefined)
        return {
          action: 'policy.rollback',
          summary: `rolled the policy back to version ${restores}, as version ${after.version}`,
        }
      return {
        action: 'policy.apply',
        summary: `applied policy version ${after.version}${message && `: ${message}`}`,
      }
    },
  })
  return { ...after, diff: diffOf(before, after), changed: before !== after }
}

function conflict({ version, author }: PolicyDocument, baseVersion: number): ApiError {
  const cause =
    baseVersion < version
      ? `${author} has applied version ${version} since`
      : `the latest is version ${version}`
  return new ApiError(
    'CONFLICT',
    `Nothing was applied: this edit is of version ${baseVersion}, but ${cause}. Make the edit again on that version.`,
  )
}
