import { SEVERITIES, type Severity } from './schemas.ts'

export function rank(severity: Severity): number {
  return SEVERITIES.indexOf(severity)
}

export function higher(a: Severity, b: Severity): Severity {
  return rank(a) > rank(b) ? a : b
}

export function lower(a: Severity, b: Severity): Severity {
  return rank(a) < rank(b) ? a : b
}
