export type { ConnectOptions } from '../connect/settings.ts'
export { compareScans } from './compare.ts'
export { scanToCsv } from './csv.ts'
export { scanToHtml } from './html.ts'
export type { ScanOptions } from './options.ts'
export { scan } from './scan.ts'
export type {
  Comparison,
  ExpiryBunch,
  Grade,
  NodeUsage,
  Remedy,
  ReportedKey,
  ScanProgress,
  ScanReport,
  TemplateUsage,
} from './types.ts'
