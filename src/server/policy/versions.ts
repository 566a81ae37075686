import { SERVER } from '../access/schemas.ts'
import { ApiError } from '../http/errors.ts'
import type { Db } from '../storage/tables.ts'
import type { PolicyDocument } from './schemas.ts'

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
