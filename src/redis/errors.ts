/** Redis 6 wraps the error of a command that a script ran. */
function causeOf({ message }: Error): string {
  return message.replace(/^ERR Error running script \(.*?\): (@user_script: ?\d+: )+-?/, '')
}

export function isWrongType(error: unknown): boolean {
  return error instanceof Error && causeOf(error).startsWith('WRONGTYPE')
}

/** The server is at its `maxmemory`. */
export function isFull(error: unknown): boolean {
  return error instanceof Error && causeOf(error).startsWith('OOM')
}

/** The server does not know the command: it is too old, or the command was renamed. */
export function isUnknownCommand(error: unknown): boolean {
  return error instanceof Error && /^ERR.* unknown (sub)?command/i.test(error.message)
}

/** The server will not run this command for this user, and trying again will not help. */
export function isDenied(error: unknown): boolean {
  // Redis wraps the reason for refusing EXEC in EXECABORT.
  const denial = /^(EXECABORT .*: )?(NOPERM|NOAUTH|WRONGPASS)\b/
  return isUnknownCommand(error) || (error instanceof Error && denial.test(error.message))
}

/** The command did not run, and the client sends it elsewhere or again. */
export function isRedirection(error: Error): boolean {
  return /^(MOVED|ASK|TRYAGAIN)\b/.test(error.message)
}

/** Redis answered with this error. node-redis leaves its errors unnamed, and a bundler may rename their classes. */
export function isReplyError(error: Error): boolean {
  if (error.name !== 'Error') return error.name === 'ReplyError'
  if (error.constructor === Error) return false
  return /(Simple|Blob)Error$|ErrorReply$/.test(error.constructor.name) || /^[A-Z]{3,} /.test(error.message)
}

/** The node cannot be reached or cannot serve, as against a fault in the command or the key. */
export function isUnavailable(error: Error): boolean {
  if (!isReplyError(error)) return true
  return /^(LOADING|BUSY|CLUSTERDOWN|MASTERDOWN|TRYAGAIN|READONLY|OOM|MISCONF|NOREPLICAS)\b/.test(
    causeOf(error),
  )
}
