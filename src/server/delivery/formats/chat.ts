import { hexEscaped } from '../../alerts/words.ts'
import { CHAT_PACE, digestOf } from './digest.ts'
import { type Format, refusalByCode, sign } from './format.ts'

function slackEntities(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
}

/** An incoming webhook. Users' text is in code blocks, where `*a*` and `:100:` stay as they are. */
export const slack: Format = {
  ...CHAT_PACE,
  request(message, url) {
    const { title, entries, more } = digestOf(message, (text) =>
      slackEntities(text.replace(/`/g, hexEscaped)),
    )
    const texts = entries.map(
      ({ heading, lines, link }) =>
        `*${heading}* <${slackEntities(link)}|Open>\n\`\`\`${lines.join('\n')}\`\`\``,
    )
    if (more) texts.push(`<${slackEntities(more.link)}|${more.text}>`)
    const blocks = [
      { type: 'header', text: { type: 'plain_text', text: title } },
      ...texts.map((text) => ({ type: 'section', text: { type: 'mrkdwn', verbatim: true, text } })),
    ]
    return { url, body: JSON.stringify({ text: title, blocks }) }
  },
}

/** A custom robot. A `text` message has no markup, and mentions only those in `at`. */
export const dingtalk: Format = {
  ...CHAT_PACE,
  request(message, url, secret) {
    const { title, entries, more } = digestOf(message, (text) => text)
    const parts = [title, ...entries.map(({ heading, lines, link }) => [heading, ...lines, link].join('\n'))]
    if (more) parts.push(`${more.text}: ${more.link}`)
    if (secret) {
      const timestamp = String(Math.floor(message.now))
      url.searchParams.set('timestamp', timestamp)
      url.searchParams.set('sign', sign(secret, `${timestamp}\n${secret}`))
    }
    const body = { msgtype: 'text', text: { content: parts.join('\n\n') }, at: { isAtAll: false } }
    return { url, body: JSON.stringify(body) }
  },
  refusal: refusalByCode(['errcode'], {
    310000: "check the secret, the server's clock, and the robot's keywords and allowed addresses",
  }),
}

/** A custom bot, also on Lark. Its text can hold `<at>` tags, so users' `<` is written as `\x3c`. */
export const feishu: Format = {
  ...CHAT_PACE,
  request(message, url, secret) {
    const { title, entries, more } = digestOf(message, (text) => text.replace(/</g, hexEscaped))
    const content = entries.flatMap(({ heading, lines, link }) => [
      [
        { tag: 'text', text: `${heading} ` },
        { tag: 'a', text: 'Open', href: link },
      ],
      ...lines.map((text) => [{ tag: 'text', text }]),
    ])
    if (more) content.push([{ tag: 'a', text: more.text, href: more.link }])
    const timestamp = String(Math.floor(message.now / 1000))
    const body = {
      // The timestamp and the secret are the key, and what is signed is empty.
      ...(secret && { timestamp, sign: sign(`${timestamp}\n${secret}`, '') }),
      msg_type: 'post',
      content: { post: { zh_cn: { title, content } } },
    }
    return { url, body: JSON.stringify(body) }
  },
  refusal: refusalByCode(['code', 'StatusCode'], {
    11232: 'too many messages',
    19001: 'check the URL',
    19021: "check the secret and the server's clock",
    19022: "the bot does not allow the server's address",
    19024: 'add Heatsink to the keywords of the bot',
  }),
}
