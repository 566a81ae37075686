import { printSize } from '../../../base/print.ts'
import { type Client, figureOf, growth, type NodeEvidence, partOf, rateOf } from '../evidence.ts'
import { type Judge, RANK, type Suspicion } from '../finding.ts'
import { count, percent, redisCli } from '../words.ts'

const MB = 1024 * 1024
const OUTPUT_BYTES = 8 * MB
const LAG = { seconds: 3, bytes: MB }
const CROWDED = 0.8
const CHURN = { perSecond: 100, commandsEach: 10 }

const largestBuffer = ({ after }: NodeEvidence) => figureOf(after, 'client_recent_max_output_buffer')
const fullness = ({ after }: NodeEvidence) =>
  figureOf(after, 'connected_clients') / figureOf(after, 'maxclients')

/** CLIENT LIST blocks for a time that grows with the clients, so it is sent only for a reason. */
export const pointsAtClients = (node: NodeEvidence) =>
  largestBuffer(node) >= OUTPUT_BYTES || fullness(node) >= CROWDED

export const outputBuffer: Judge = (node, all) => {
  const behind = (node.clients ?? [])
    .filter(({ replica, outputBytes }) => !replica && outputBytes >= OUTPUT_BYTES)
    .sort((a, b) => b.outputBytes - a.outputBytes)
  const held = Math.min(largestBuffer(node), figureOf(node.after, 'mem_clients_normal'))
  const dropped = growth(node, 'client_output_buffer_limit_disconnections')
  const [worst] = behind
  if (!worst && !(!node.clients && held >= OUTPUT_BYTES) && !(dropped > 0)) return []
  const describe = ({ id, address, outputBytes, command, monitor }: Client) =>
    `Client ${id} at ${address} has ${printSize(outputBytes)} unread, after ${monitor ? 'MONITOR' : command.toUpperCase()}.`
  return [
    {
      kind: 'output-buffer',
      rank: RANK.buffering,
      summary: 'Replies pile up in memory for a client that does not read them',
      evidence: [
        ...behind.slice(0, 3).map(describe),
        !worst && held >= OUTPUT_BYTES && `The largest output buffer holds ${printSize(held)}.`,
        dropped > 0 && `${count(dropped)} clients were dropped at their buffer limit.`,
      ],
      remedy: `Make it read faster or ask for less. ${worst ? 'To drop it and free the memory' : 'Look at omem in'}:`,
      command: redisCli(
        all,
        node.address,
        'CLIENT',
        ...(worst ? ['KILL', 'ID', String(worst.id)] : ['LIST']),
      ),
      avoid:
        'Do not raise maxmemory or client-output-buffer-limit: the buffer grows to fill it, and evicts keys.',
    },
  ]
}

function lagLines(node: NodeEvidence): string[] {
  const { before, after = {} } = node
  const lines = Object.entries(after).flatMap(([field, replica]) => {
    if (!/^slave\d+$/.test(field)) return []
    const name = `The replica ${partOf(replica, 'ip')}:${partOf(replica, 'port')}`
    if (partOf(replica, 'state') !== 'online') return `${name} is in a full sync.`
    const [offset = 0, silent = 0] = ['offset', 'lag'].map((part) => Number(partOf(replica, part)))
    const bytes = figureOf(after, 'master_repl_offset') - offset
    // A replica reports its offset once a second, so under writes it always seems a second behind.
    const stuck = node.seconds >= 1.5 && offset < figureOf(before, 'master_repl_offset') && bytes >= LAG.bytes
    return stuck || silent >= LAG.seconds
      ? `${name} is ${printSize(bytes)} behind, and last answered ${silent} s ago.`
      : []
  })
  if (after.master_link_status === 'down')
    lines.push('Its link to its primary is down, so it serves old data.')
  return lines
}

export const replicationLag: Judge = (node, all) => {
  const lines = lagLines(node)
  if (lines.length === 0) return []
  const written = rateOf(node, 'master_repl_offset')
  return [
    {
      kind: 'replication-lag',
      rank: RANK.buffering + 1,
      summary: 'A replica is behind its primary',
      evidence: [...lines, written >= 1024 && `The primary writes ${printSize(written)} a second.`],
      remedy:
        "Keep reads off the replica, slow any bulk writes, and check the replica's CPU, disk and link. Follow:",
      command: redisCli(all, node.address, 'INFO', 'replication'),
      avoid:
        'Do not fail over, which loses the writes that it lacks, or restart it, which may force a full sync.',
    },
  ]
}

function busiestHosts(clients: Client[]): string {
  const hosts = new Map<string, number>()
  for (const { address } of clients) {
    const host = address.replace(/:\d+$/, '')
    hosts.set(host, (hosts.get(host) ?? 0) + 1)
  }
  const listed = [...hosts].sort((a, b) => b[1] - a[1]).slice(0, 3)
  const idle = clients.filter(({ idleSeconds }) => idleSeconds >= 60).length
  const from = listed.map(([host, connections]) => `${host} (${count(connections)})`).join(', ')
  return `Most come from ${from}, and ${count(idle)} have been idle for a minute.`
}

const pressure = (
  command: string,
  rank: number,
  summary: string,
  evidence: Suspicion['evidence'],
): Suspicion => ({
  kind: 'connection-pressure',
  rank,
  summary,
  evidence,
  remedy: 'Keep one long-lived client in each process, and cap its pool. To see who holds the connections:',
  command,
  avoid: 'Do not add application instances or retry at once: both open more connections.',
})

export const connectionPressure: Judge = (node, all) => {
  const command = redisCli(all, node.address, 'CLIENT', 'LIST')
  if (node.fault && IS_FULL.test(node.fault)) {
    return [pressure(command, RANK.refusing, 'The node refuses new connections', [node.fault])]
  }
  const rejected = growth(node, 'rejected_connections')
  const opened = rateOf(node, 'total_connections_received')
  const churning =
    opened >= CHURN.perSecond && rateOf(node, 'total_commands_processed') < CHURN.commandsEach * opened
  const crowded = fullness(node) >= CROWDED
  if (!(rejected > 0) && !crowded && !churning) return []
  const rank = rejected > 0 ? RANK.refusing : RANK.churn
  const state = rejected > 0 ? 'refuses new connections' : 'is close to its limit of connections'
  const summary = rejected > 0 || crowded ? `The node ${state}` : 'Clients reconnect for every few commands'
  const clients = count(figureOf(node.after, 'connected_clients'))
  return [
    pressure(command, rank, summary, [
      crowded && `${clients} clients are connected, ${percent(fullness(node))} of maxclients.`,
      rejected > 0 && `${count(rejected)} connections were rejected.`,
      churning && `${count(opened)} connections are opened a second.`,
      node.clients && busiestHosts(node.clients),
    ]),
  ]
}

export const IS_FULL = /max number of clients/
export const IS_BUSY = /\bBUSY .*(script|function)/i

export const unreachable: Judge = ({ address, role, fault }, all) => {
  if (!fault || IS_FULL.test(fault)) return []
  if (IS_BUSY.test(fault)) {
    return [
      {
        kind: 'slow-script',
        rank: RANK.down,
        summary: 'A script is still running, and the node answers nothing else',
        evidence: [fault],
        remedy:
          'End it. Redis refuses if the script has written, and then it is safest to wait or fail over:',
        command: redisCli(all, address, /FUNCTION KILL/.test(fault) ? 'FUNCTION' : 'SCRIPT', 'KILL'),
        avoid: 'Do not start with SHUTDOWN NOSAVE: it loses whatever is not on disk.',
      },
    ]
  }
  // A replica often announces an address that only its primary can reach, and that one reports its health.
  if (role === 'replica') return []
  return [
    {
      kind: 'node-down',
      rank: RANK.down,
      summary: 'A primary does not answer from here',
      evidence: [fault],
      remedy: "Check its process, its host and the route to it, and try it from the application's host:",
      command: redisCli(all, address, 'PING'),
      avoid: 'Do not restart it before you know why: it may be loading, or blocked by one long command.',
    },
  ]
}
