import { type AlertSettings, alertSettings } from './schemas.ts'

const MB = 1024 * 1024
/** A rise or a share means nothing on a quiet node. */
const FLOOR = { metric: 'accessesPerSec', over: 1000 }

export const DEFAULT_SETTINGS: AlertSettings = alertSettings.parse({
  version: 0,
  sustain: '30s',
  recover: '30s',
  steps: { warning: 10_000, critical: 50_000, emergency: 100_000 },
  absorbedPercent: 99,
  conditions: [
    { name: 'High rate', on: 'key', all: [{ metric: 'accessesPerSec', over: 20_000 }] },
    {
      name: 'Surge',
      on: 'key',
      all: [FLOOR],
      any: [
        { metric: 'risePercent', over: 500 },
        { metric: 'overUsualPercent', over: 500 },
      ],
    },
    { name: 'Share of node', on: 'key', all: [FLOOR, { metric: 'nodeSharePercent', over: 10 }] },
    { name: 'Bandwidth', on: 'key', all: [{ metric: 'bytesPerSec', over: 10 * MB }] },
    {
      name: 'Big key',
      on: 'key',
      any: [
        { metric: 'valueBytes', over: MB },
        { metric: 'elements', over: 100_000 },
        { metric: 'storedBytes', over: 20 * MB },
      ],
      incident: false,
    },
    { name: 'Slow node', on: 'node', all: [{ metric: 'latencyMs', over: 100 }], severity: 'warning' },
    { name: 'Node down', on: 'node', all: [{ metric: 'down', over: 0 }], severity: 'critical' },
    { name: 'Doctor: critical', on: 'finding', level: 'critical', except: ['node-down'] },
    // Doctor's sample of idle big keys differs from check to check. Scans find them all.
    {
      name: 'Doctor: warning',
      on: 'finding',
      level: 'warning',
      except: ['node-down', 'big-key'],
      incident: false,
    },
  ],
})
