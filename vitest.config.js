import { defineConfig } from 'vitest/config'

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Many tests start real processes, on machines of any speed.
    testTimeout: 60_000,
    hookTimeout: 60_000,
    restoreMocks: true,
    unstubEnvs: true,
    // Node itself loads the plugins that tests boot, so that its errors are the real ones.
    server: { deps: { external: [/\/fixtures\//, /\/cordis-boot-test-/, /\/dist\//] } },
    coverage: {
      include: ['src/**/*.ts'],
      reporter: [['text', { skipFull: true, maxCols: 140 }]],
      thresholds: { perFile: true, 100: true },
    },
  },
})
