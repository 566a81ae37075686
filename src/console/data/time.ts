import { Store, useStore } from './store.ts'

let skewMs = 0
const ticks = new Store(0)
setInterval(() => ticks.set(ticks.value + 1), 1000)

/** Times come from the server, so ages are counted by its clock and not by this machine's. */
export function setServerTime(serverNow: number, receivedAt: number): void {
  skewMs = serverNow - receivedAt
}

export const now = (): number => Date.now() + skewMs

/** The server's time. The caller is drawn again each second. */
export function useNow(): number {
  useStore(ticks)
  return now()
}
