// Runs before each test file. Files share their processes, so each must leave nothing to the next.
import { afterAll, vi } from 'vitest'

// Our modules are evaluated anew, so `loadEnv` remembers nothing. Packages stay loaded.
vi.resetModules()

const variables = { ...process.env }

afterAll(() => {
  for (const name of Object.keys(process.env)) if (!(name in variables)) delete process.env[name]
  Object.assign(process.env, variables)
  vi.useRealTimers()
})
