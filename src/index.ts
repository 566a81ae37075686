export type { ServerOptions } from './agent/options.ts'
export { type ErrorCode, HeatsinkError } from './base/errors.ts'
export * from './engine/copies/public.ts'
export type { Events as SinkEvents } from './engine/events.ts'
export type { MetricsRegistry } from './engine/metrics.ts'
export type { BreakerReport } from './engine/overload/breakers.ts'
export type { Fallback, FallbackContext } from './engine/overload/degrader.ts'
export { GuardError, OverloadError } from './engine/overload/errors.ts'
export type { HeavyCommandReport } from './engine/overload/heavy-commands.ts'
export type {
  HotKeyReport,
  KeyKind,
  MemberReport,
  Rates,
  ServerStatus,
  Stats,
  TemplateReport,
} from './engine/report-types.ts'
export type { Timing } from './engine/telemetry.ts'
export type { TrackingState, TrackingStatus } from './engine/tracking.ts'
export type { WarmResult } from './engine/warmer.ts'
export type { Warning, WarningCode } from './engine/warnings.ts'
export * from './loader/public.ts'
export type { PolicyInput, RuleInput } from './policy/input.ts'
export type { BreakerInput, GuardInput, LimitInput } from './policy/overload.ts'
export { type AttachOptions, attach, type RedisClient } from './sdk/attach.ts'
export type { Middleware, MiddlewareOptions } from './sdk/middleware.ts'
export type { Sink } from './sdk/sink.ts'
export type { WarmItem } from './sdk/warm-items.ts'
export * from './structures/collections-public.ts'
export type { DocumentOptions, PartedDocument } from './structures/document/document.ts'
export type { LatestList, ListOptions, ListPage } from './structures/list/list.ts'
export * from './structures/tallies-public.ts'
