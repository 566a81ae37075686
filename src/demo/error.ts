/** The demo could not run. The message is one line that tells the user why. */
export class DemoError extends Error {
  override readonly name = 'DemoError'
}
