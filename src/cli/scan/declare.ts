import type { Command } from 'commander'

export function declareScan(_program: Command): void {}
