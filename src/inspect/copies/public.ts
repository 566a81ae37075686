export { type CopyInfo, type CopyList, type ListOptions, listCopies } from './list.ts'
export { type Placement, place } from './place.ts'
