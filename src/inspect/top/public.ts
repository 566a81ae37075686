export type { TopKey, TopReport, TopTemplate } from './report.ts'
export { type TopOptions, top } from './top.ts'
