export { until } from '../../src/demo/servers/until.ts'
