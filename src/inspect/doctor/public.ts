export { type DoctorOptions, doctor } from './doctor.ts'
export type { Skipped } from './evidence.ts'
export type { Finding, FindingKind } from './finding.ts'
export type { DoctorReport, NodeSummary } from './judge.ts'
