import assert from 'node:assert'
import { execFileSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { cpus, tmpdir } from 'node:os'
import { join } from 'node:path'
import { parseArgs } from 'node:util'
import { race, timeRatio } from './measure.ts'
import { raceRealApp } from './real-app.ts'
import { SHAPES, writeShape } from './shapes.ts'
import { commitAll, projectRoot, times, writeApp, writeEntries, writeTree } from './trees.ts'
// npm run bench -- [--rounds N] [--only REGEX]

const { values } = parseArgs({
  options: { rounds: { type: 'string', default: '21' }, only: { type: 'string', default: '' } },
})
const home = mkdtempSync(join(tmpdir(), 'cordis-boot-bench-'))
const settings = { home, rounds: Number(values.rounds) }
const isWanted = (title) => new RegExp(values.only).test(title)
const bin = (name) => join(projectRoot, 'dist/bins', `${name}.js`)
const row = (...cells) => console.log(`| ${cells.join(' | ')} |`)

function table(...heads) {
  console.log()
  row(...heads)
  row(...heads.map(() => '---'))
}

async function boots() {
  table(
    'Tree',
    'cordis-boot',
    'cordis bin',
    'dsh-app-boot',
    'Floor',
    '÷ faster peer',
    'Three-line bin ÷ faster peer',
    'Peak MB',
    '÷ cordis bin',
  )
  for (const [size, hasServices] of [
    [1, false],
    [20, false],
    [100, false],
    [100, true],
    [1000, false],
    [1000, true],
  ] as const) {
    const title =
      { 1: '1 entry', 20: 'An app of 20 plugins' }[size] ??
      `${size} ${hasServices ? 'in a binary tree of services' : 'independent'}`
    if (!isWanted(title)) continue
    const verify = (stdout) => assert.equal(JSON.parse(stdout).started, size)
    const { ours, plain, cordis, dsh, floor } = await race(
      {
        ours: { args: [bin('cordis-boot'), 'run'], verify },
        plain: { args: ['three-lines.mjs'], verify },
        cordis: { args: [join(projectRoot, 'node_modules/cordis/bin.js')], verify },
        dsh: { args: ['dsh.mjs'], verify },
        floor: { args: ['floor.mjs'], verify },
      },
      {
        ...settings,
        cwd:
          size === 20
            ? writeApp(join(home, title))
            : writeTree(join(home, title), size, hasServices),
      },
    )
    const times = [ours, cordis, dsh, floor].map(({ ms }) => `${ms.toFixed(0)} ms`)
    row(
      title,
      ...times,
      Math.max(timeRatio(ours, cordis), timeRatio(ours, dsh)).toFixed(2),
      Math.max(timeRatio(plain, cordis), timeRatio(plain, dsh)).toFixed(2),
      ours.megabytes.toFixed(0),
      (ours.megabytes / cordis.megabytes).toFixed(2),
    )
  }
}

async function realApp() {
  if (parseInt(process.versions.node) < 22) return console.log('\nThe real app needs Node 22.')
  const results = await raceRealApp(settings)
  table('The real app, started by', 'Time', '÷ dsh-app-boot')
  for (const [title, result] of Object.entries(results))
    row(title, `${result.ms.toFixed(0)} ms`, timeRatio(result, results['dsh-app-boot']))
}

async function commands() {
  const cwd = writeTree(join(home, 'commands'), 100, true)
  writeFileSync(join(cwd, '.env'), 'SHOP_PORT=8080\n')
  commitAll(cwd)
  await race({ fillCache: { args: [bin('cordis-boot'), 'status'] } }, { home, cwd, rounds: 1 })
  const request = `${JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: { protocolVersion: 1 } })}\n`
  const results = await race(
    {
      'An empty Node script': { args: ['empty.mjs'] },
      '`status --fast`': {
        args: [bin('cordis-boot'), 'status', '--fast'],
        verify: (stdout) => assert.match(stdout, /bench/),
      },
      '`enter`': {
        args: [bin('cordis-boot'), 'enter', '--shell', 'bash'],
        verify: (stdout) => assert.match(stdout, /SHOP_PORT/),
      },
      'The ACP `initialize` reply': {
        args: [bin('cordis-acp-agent')],
        request,
        verify: (stdout) => assert.match(stdout, /protocolVersion/),
      },
    },
    { ...settings, cwd },
  )
  table('In a 100-entry project', 'Time', '÷ empty script')
  for (const [title, result] of Object.entries(results))
    row(title, `${result.ms.toFixed(0)} ms`, timeRatio(result, results['An empty Node script']))
}

/** The trees above have no disposer, so nothing is disposed at their end. The peers never dispose. */
async function stops() {
  const verify = (stdout) => assert.match(stdout, /kilobytes/)
  table('Entries in a tree of services', 'Start only', 'Start and dispose')
  for (const size of [100, 1000]) {
    const cwd = writeTree(join(home, `stops-${size}`), size, true)
    writeFileSync(join(cwd, 'tidy.mjs'), 'export const apply = () => () => {}')
    writeFileSync(
      join(cwd, 'tidy.yml'),
      `${readFileSync(join(cwd, 'cordis.yml'), 'utf8')}- name: ./tidy.mjs\n`,
    )
    const contender = (config) => ({ args: [bin('cordis-boot'), 'run', config], verify })
    const { plain, tidy } = await race(
      { plain: contender('cordis.yml'), tidy: contender('tidy.yml') },
      { ...settings, cwd },
    )
    row(size, `${plain.ms.toFixed(0)} ms`, `${tidy.ms.toFixed(0)} ms`)
  }
}

/** Names that differ in their letters, as real ones do. */
const serviceName = (n) =>
  `store${String(n)
    .padStart(3, '0')
    .split('')
    .map((digit) => 'bdfgklmnpt'[digit].repeat(2))
    .join('')}`

async function failures() {
  const withTokens = (fails) =>
    times(1000, (n) => ({ config: { fails, token: `tok-${n}-Qv7nR2xL9d` } }))
  const withInjects = (spell, disposes = false) =>
    times(500, serviceName).flatMap((service) => [
      { config: { service, disposes } },
      { inject: [spell(service)] },
    ])
  const misspell = (service) => service.replace('store', 'stoer')
  const cwd = writeEntries(join(home, 'failures'), {
    failing: withTokens(true),
    starting: withTokens(false),
    misspelt: withInjects(misspell),
    spelt: withInjects(String),
    misspeltDisposing: withInjects(misspell, true),
    speltDisposing: withInjects(String, true),
  })
  const contender = (name, status) => ({
    args: [bin('cordis-boot'), 'run', `${name}.json`],
    status,
  })
  table('Tree', 'Failing', 'The same tree starting', 'Ratio')
  for (const [title, bad, good] of [
    ['1000 failing entries, each with a `token`', 'failing', 'starting'],
    ['500 misspelt services', 'misspelt', 'spelt'],
    ['The same, where providers have disposers', 'misspeltDisposing', 'speltDisposing'],
  ]) {
    const ran = await race(
      { bad: contender(bad, 1), good: contender(good, 0) },
      { ...settings, cwd },
    )
    row(
      title,
      `${ran.bad.ms.toFixed(0)} ms`,
      `${ran.good.ms.toFixed(0)} ms`,
      timeRatio(ran.bad, ran.good),
    )
  }
}

/** Each entry needs the service of the one after it, which is cordis's slowest shape. */
async function chains() {
  table('Services in a chain, listed in reverse', 'Start and stop')
  for (const size of [250, 500, 1000]) {
    const chain = times(size, (n) => ({
      config: { service: `s${n}`, disposes: true },
      inject: n > 0 ? [`s${n - 1}`] : [],
    }))
    const cwd = writeEntries(join(home, `chain-${size}`), { chain: chain.reverse() })
    const args = [bin('cordis-boot'), 'run', 'chain.json']
    const ran = await race({ chain: { args } }, { home, cwd, rounds: Math.min(settings.rounds, 3) })
    row(size, `${ran.chain.ms.toFixed(0)} ms`)
  }
}

/** Our own work alone: every entry is disabled, so cordis starts nothing. */
async function growth() {
  const verify = (stdout) => assert.match(stdout, /kilobytes/)
  const sizes = [0, 100, 1000, 9000]
  const contenders = Object.fromEntries(
    sizes.map((size) => {
      const dir = writeTree(join(home, `growth-${size}`), 1, false)
      const lines = (line) => Array.from({ length: size }, (_, n) => line(n)).join('')
      writeFileSync(
        join(dir, 'cordis.yml'),
        `- name: ./p0.mjs\n${lines((n) => `- { name: ./p${n}.mjs, disabled: true, config: { port: ${n} } }\n`)}`,
      )
      writeFileSync(
        join(dir, '.env'),
        lines((n) => `V${n}=\${HOME}/${n}\n`),
      )
      writeFileSync(
        join(dir, 'bin.mjs'),
        `process.chdir(import.meta.dirname); await import(${JSON.stringify(new URL('../../dist/bins/cordis-boot.js', import.meta.url))})`,
      )
      return [size, { args: [join(dir, 'bin.mjs'), 'run'], verify }]
    }),
  )
  const results = await race(contenders, { ...settings, cwd: home })
  table('Disabled entries, and as many `.env` lines', 'Added time', 'For each', 'Added peak MB')
  for (const size of sizes.slice(1)) {
    const added = results[size].ms - results[0].ms
    row(
      size,
      `${added.toFixed(0)} ms`,
      `${((1000 * added) / size).toFixed(0)} µs`,
      (results[size].megabytes - results[0].megabytes).toFixed(1),
    )
  }
}

/** Ten times the input must take no more than ten times as long. */
async function shapes() {
  table('Input', 'Size', 'Time', 'Ten times the size', 'Ratio')
  for (const [index, shape] of SHAPES.entries()) {
    const { title, size, status, program = 'cordis-boot', args = ['run'] } = shape
    const measure = async (count) => {
      const cwd = writeShape(join(home, `shape-${index}-${count}`), shape, count)
      const contender = { ...shape.run?.(cwd), args: [bin(program), ...args], status }
      const rounds = Math.min(settings.rounds, 3)
      return (await race({ contender }, { home, cwd, rounds })).contender.ms
    }
    const [small, large] = [await measure(size), await measure(10 * size)]
    row(title, size, `${small.toFixed(0)} ms`, `${large.toFixed(0)} ms`, (large / small).toFixed(1))
  }
}

/** With the peer dependencies, as npm installs the packed tarball into an empty folder. */
function installedSize() {
  const cwd = join(home, 'installed')
  const run = (program, ...args) => execFileSync(program, args, { cwd, encoding: 'utf8' })
  mkdirSync(cwd)
  writeFileSync(join(cwd, 'package.json'), '{}')
  run('npm', 'pack', '--silent', '--ignore-scripts', projectRoot)
  run('npm', 'install', '--silent', ...readdirSync(cwd).filter((name) => name.endsWith('.tgz')))
  const kilobytes = parseInt(run('du', '-sk', 'node_modules'))
  console.log(`\nInstalled size: ${(kilobytes / 1024).toFixed(1)} MB`)
}

console.log(
  `Node ${process.versions.node}, ${process.platform} ${process.arch}, ${cpus().length} × ${cpus()[0].model}; medians of ${settings.rounds} rounds`,
)
try {
  await boots()
  if (isWanted('real')) await realApp()
  if (isWanted('commands')) await commands()
  if (isWanted('stops')) await stops()
  if (isWanted('failures')) await failures()
  if (isWanted('chains')) await chains()
  if (isWanted('growth')) await growth()
  if (isWanted('shapes')) await shapes()
  if (isWanted('size')) installedSize()
} finally {
  rmSync(home, { recursive: true, force: true })
}
