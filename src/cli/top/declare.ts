import type { Command } from 'commander'

export function declareTop(_program: Command): void {}
