import { remembered, Store } from '../data/store.ts'

export const THEMES = ['system', 'light', 'dark'] as const
export type Theme = (typeof THEMES)[number]

const saved = remembered('localStorage', 'theme')
const systemIsDark = matchMedia('(prefers-color-scheme: dark)')

export const theme = new Store<Theme>(THEMES.find((name) => name === saved.get()) ?? 'system')
/** For canvases, which must be drawn again when it changes. */
export const isDark = new Store(false)

function apply(): void {
  document.documentElement.dataset.theme = theme.value
  isDark.set(theme.value === 'system' ? systemIsDark.matches : theme.value === 'dark')
}

theme.subscribe(() => {
  saved.set(theme.value)
  apply()
})
systemIsDark.addEventListener('change', apply)
apply()
