import { linkTo } from '../notice.ts'
import { type Format, sign } from './format.ts'

const ENCODED = 'whsec_'

/** Signed as Standard Webhooks specifies, so that its libraries verify it. */
export const webhook: Format = {
  batch: 100,
  gapMs: 0,
  request({ id, notices, now, publicUrl }, url, secret) {
    const body = JSON.stringify({
      version: 1,
      type: 'heatsink.alerts',
      notices: notices.map(({ id, event, alert }) => ({ id, event, alert, url: linkTo(alert, publicUrl) })),
    })
    const seconds = Math.floor(now / 1000)
    const key = secret?.startsWith(ENCODED) ? Buffer.from(secret.slice(ENCODED.length), 'base64') : secret
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': String(seconds),
      ...(key && { 'webhook-signature': `v1,${sign(key, `${id}.${seconds}.${body}`)}` }),
    }
    return { url, headers, body }
  },
}
