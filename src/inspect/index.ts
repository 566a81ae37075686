export * from './copies/public.ts'
export * from './doctor/public.ts'
export * from './scan/public.ts'
export * from './top/public.ts'
