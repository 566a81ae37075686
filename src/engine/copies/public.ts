export type { CopiesReport, CopyStats } from './types.ts'
