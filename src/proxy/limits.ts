/** What bounds a proxy worker. docs/proxy.md states each of these. */
import type { RequestLimits } from '../redis/resp/request-parser.ts'

const MB = 1024 * 1024

export const REQUEST: RequestLimits = { words: 1024 * 1024, bytes: 128 * MB }
export const UNAUTHENTICATED_REQUEST: RequestLimits = { words: 10, bytes: 16 * 1024 }
export const UNAUTHENTICATED_INPUT_BYTES: number = 64 * 1024
export const UNAUTHENTICATED_MS = 60_000
/** Redis may be set to hang up on a larger request, which on a shared connection would fail other clients. */
export const SHARED_REQUEST_BYTES: number = MB
/** Input is read while replies back up, since many clients write a whole pipeline before they read. */
export const INPUT_BYTES: number = REQUEST.bytes + MB
/** So much of a departed client's input still runs. A longer backlog could overtake its next connection. */
export const LEFTOVER_BYTES: number = 64 * 1024
/** Over this much unread output, a client's commands wait. */
export const OUTPUT_BYTES: number = MB
/** A client has as many commands under way as should give this much in replies, within the bounds below. */
export const WINDOW_BYTES: number = 4 * MB
export const FIRST_WINDOW = 16
export const MAX_WINDOW = 256
/** For all clients together. Over it, the one that holds most is closed. */
export const BUFFERED_BYTES: number = 192 * MB
export const MAX_CONNECTIONS = 10_000
/** Combinations of login, db and protocol. */
export const MAX_LANES = 64
export const LANE_IDLE_MS = 60_000
/** How long the server's verdict on a login also serves other connections. */
export const VERDICT_MS = 1000
/** A shared connection that owes replies and stays silent for this long is given up. */
export const SILENCE_MS = 30_000
/** A module's command may block or not. On a connection that is ending, it is taken to after this long. */
export const MODULE_COMMAND_MS = 1000
export const DRAIN_MS = 10_000
