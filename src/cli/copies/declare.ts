import type { Command } from 'commander'

export function declareCopies(_program: Command): void {}
