import { findRedisServer } from '../../src/demo/servers/binary.ts'

// Gets Redis once, before any test's clock runs.
export async function setup() {
  await findRedisServer({ onInstall: console.error })
}
