import { availableParallelism } from 'node:os'
import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'

// No test needs extra certificates, and loading them adds about 50 ms to every Node process.
delete process.env.NODE_EXTRA_CA_CERTS

const SLOW_FILES = [
  'test/e2e/inspect.test.ts',
  'test/boot/boot.test.ts',
  'test/boot/generated.test.ts',
  'test/tools/supervisor/supervisor.test.ts',
  'test/e2e/',
  'test/tools/supervisor/',
]

/** Starts the slow files first. With no cached timings, as in CI, vitest goes by file size. */
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => {
      const index = SLOW_FILES.findIndex((path) => moduleId.includes(path))
      return index === -1 ? SLOW_FILES.length : index
    }
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b))
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Tests often wait for a timer or a child process, so one worker per core leaves cores idle.
    maxWorkers: 2 * availableParallelism(),
    sequence: { sequencer: SlowFirst },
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
