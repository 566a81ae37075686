import type { Actor } from '../access/schemas.ts'
import type { Core } from '../core.ts'
import { ApiError } from '../http/errors.ts'
import type { Db } from '../storage/tables.ts'
import { DEFAULT_SETTINGS } from './defaults.ts'
import { type Check, checkOf } from './judge.ts'
import type { AlertSettings } from './schemas.ts'

const TOPIC = 'alert-settings'

export async function readSettings(db: Db): Promise<AlertSettings> {
  const row = await db.selectFrom('alertSettings').select('settings').executeTakeFirst()
  return row ? JSON.parse(row.settings) : DEFAULT_SETTINGS
}

/** The names of the conditions and fields that differ. */
function differences(old: AlertSettings, edited: AlertSettings): string[] {
  const partsOf = ({ version: _, conditions, ...general }: AlertSettings): Map<string, string> =>
    new Map(
      [...Object.entries(general), ...conditions.map((one) => [`"${one.name}"`, one] as const)].map(
        ([name, value]) => [name, JSON.stringify(value)],
      ),
    )
  const [before, after] = [partsOf(old), partsOf(edited)]
  return [...new Set([...before.keys(), ...after.keys()])].filter(
    (name) => before.get(name) !== after.get(name),
  )
}

/** When alerts fire. */
export class Settings {
  current: AlertSettings = DEFAULT_SETTINGS
  private checks: Check[] = []
  private readonly core: Core

  private constructor(core: Core) {
    this.core = core
  }

  static async start(core: Core): Promise<Settings> {
    const settings = new Settings(core)
    await core.changes.follow(TOPIC, async () => {
      const current = await readSettings(core.db)
      settings.current = current
      settings.checks = current.conditions
        .filter(({ enabled }) => enabled)
        .map((one) => checkOf(one, current))
    })
    return settings
  }

  checksFor(deployment: string): Check[] {
    return this.checks.filter(({ condition }) => (condition.deployment ?? deployment) === deployment)
  }

  async replace(actor: Actor, edited: AlertSettings): Promise<AlertSettings> {
    const { saved } = await this.core.changes.commit({
      topic: TOPIC,
      actor,
      async write(db) {
        const old = await readSettings(db)
        if (old.version !== edited.version)
          throw new ApiError(
            'CONFLICT',
            `The alert settings are at version ${old.version}, and this edit is of ${edited.version}. Read them again.`,
          )
        const saved = { ...edited, version: old.version + 1 }
        await db.deleteFrom('alertSettings').execute()
        await db
          .insertInto('alertSettings')
          .values({ version: saved.version, settings: JSON.stringify(saved) })
          .execute()
        return { saved, changed: differences(old, saved) }
      },
      audit: ({ changed }) => ({
        action: 'alert-settings.change',
        summary: `changed the alert settings: ${changed.join(', ') || 'nothing'}`,
      }),
    })
    return saved
  }
}
