import { readFileSync } from 'node:fs'
import { availableParallelism } from 'node:os'
import { join } from 'node:path'
import { globSync } from 'tinyglobby'
import { defineConfig } from 'vitest/config'
import { BaseSequencer } from 'vitest/node'

// No test needs extra certificates, and loading them adds about 50 ms to every Node process.
delete process.env.NODE_EXTRA_CA_CERTS

const SLOW_FILES = [
  'test/tools/plugin/',
  '/cases.test.ts',
  'test/docs/',
  'test/e2e/supervise',
  'test/tools/supervisor/',
  'test/boot/',
  'test/tree/hold',
  'test/e2e/',
]

const TEST_FILES = 'test/**/*.test.ts'

/** A mocked module would stay mocked for the next file in the same process. */
const filesWithMocks = globSync(TEST_FILES, { cwd: import.meta.dirname }).filter((file) =>
  /\bvi\.(?:mock|doMock)\(/.test(readFileSync(join(import.meta.dirname, file), 'utf8')),
)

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

const common = {
  setupFiles: ['test/support/setup.ts'],
  // Many tests start real processes, on machines of any speed.
  testTimeout: 60_000,
  hookTimeout: 60_000,
  restoreMocks: true,
  unstubEnvs: true,
  // Node itself loads the plugins that tests boot, so that its errors are the real ones.
  server: { deps: { external: [/\/fixtures\//, /\/cordis-boot-test-/, /\/dist\//] } },
}

// Files share their processes where they can, because starting one costs about 0.35 s of CPU.
const shared = { name: 'shared', include: [TEST_FILES], exclude: filesWithMocks, isolate: false }
const isolated = { name: 'isolated', include: filesWithMocks }

export default defineConfig({
  test: {
    projects: [{ test: { ...common, ...shared } }, { test: { ...common, ...isolated } }],
    // Tests often wait for a timer or a child process, so one worker per core leaves cores idle.
    maxWorkers: 3 * availableParallelism(),
    sequence: { sequencer: SlowFirst },
    coverage: {
      include: ['src/**/*.ts'],
      reporter: [['text', { skipFull: true, maxCols: 140 }]],
      thresholds: { perFile: true, 100: true },
    },
  },
})
