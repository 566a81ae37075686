/** What a server knows of a key from the whole fleet. Everything also works without it. */
export interface Advice {
  hot: boolean
  /** For `copies: auto`, until Redis has given its own count. */
  places: number
  /** This process's part of a fleet limit while Redis cannot lease, above 0 and at most 1. */
  share: number
}
