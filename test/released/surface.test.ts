// What 0.1.0 offers must still be there. Additions pass these tests, and removals do not.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { runCli } from '../support/cli.ts'
import { install, projectRoot, scratch } from '../support/scratch.ts'
import { binPath, runBin, runNode } from '../support/spawn.ts'

const functions = (...names) => Object.fromEntries(names.map((name) => [name, 'function']))

const PLUGIN = { name: 'string', inject: 'object', Config: 'object', apply: 'function' }
const MODEL_PLUGIN = { ...PLUGIN, provide: 'string' }
const EXPORTS = {
  'cordis-boot': functions(
    'assertEntriesLoaded',
    'boot',
    'BootError',
    'installFailLoud',
    'loadEnv',
    'resolveConfigPath',
  ),
  'cordis-boot/env': { ...functions('defineEnv', 'envDelta', 'resolveEnv'), field: 'object' },
  'cordis-boot/process': functions('ownProcess', 'resolveChildEnv', 'supervise'),
  'cordis-boot/inspect': { default: 'object', takeSnapshot: 'function' },
  'cordis-boot/agent/acp': PLUGIN,
  'cordis-boot/agent/chat': PLUGIN,
  'cordis-boot/agent/echo': MODEL_PLUGIN,
  'cordis-boot/agent/openai': MODEL_PLUGIN,
  'cordis-boot/agent/replay': MODEL_PLUGIN,
}

const COMMON_FLAGS = ['--mode', '--env', '--timeout', '--help', '--version']
/** Each command's own flags, with the choices of those that have any. */
const COMMANDS = {
  run: {},
  supervise: { '--watch': [], '--stop-timeout': [] },
  check: { '--boot': [], '--json': [] },
  status: { '--fast': [], '--json': [] },
  explain: { '--config': [], '--json': [] },
  graph: { '--format': ['text', 'mermaid', 'dot'] },
  enter: { '--shell': ['bash', 'zsh', 'fish', 'direnv'] },
  serve: { '--http': [], '--mcp': [] },
  schema: { '--format': ['json-schema', 'example', 'markdown'] },
}

/** For each flag in a help text, the words that follow it on its line. */
function flagsIn(help) {
  const lines = [...help.matchAll(/^ +(?:-\w, )?(--[\w-]+)(.*)/gm)]
  return Object.fromEntries(lines.map(([, flag, rest]) => [flag, rest.split(/[^\w-]+/)]))
}

function expectedFlags(own: Record<string, string[]> = {}) {
  return Object.fromEntries([
    ...COMMON_FLAGS.map((flag) => [flag, expect.any(Array)]),
    ...Object.entries(own).map(([flag, choices]) => [flag, expect.arrayContaining(choices)]),
  ])
}

describe('the released package', () => {
  it('still has the exports of every subpath, and the members of field', async () => {
    const script = `
      const typesOf = (object) =>
        Object.fromEntries(Object.entries(object).map(([name, value]) => [name, typeof value]))
      const found = { field: typesOf((await import('cordis-boot/env')).field) }
      for (const subpath of process.argv.slice(2)) found[subpath] = typesOf(await import(subpath))
      found.manifest = import.meta.resolve('cordis-boot/package.json')
      console.log(JSON.stringify(found))`
    const cwd = install(scratch({ 'exports.mjs': script }), 'cordis-boot')
    const result = await runNode(['exports.mjs', ...Object.keys(EXPORTS)], { cwd })
    expect(result).toMatchObject({ status: 0, stderr: '' })
    expect(JSON.parse(result.stdout)).toMatchObject({
      ...EXPORTS,
      field: functions(
        'text',
        'flag',
        'integer',
        'number',
        'enum',
        'list',
        'url',
        'path',
        'schema',
      ),
      manifest: expect.stringMatching(/\/package\.json$/),
    })
  })

  it('still compiles a consumer that uses every exported type', async () => {
    const consumer = readFileSync(join(projectRoot, 'fixtures/released/consumer.ts'))
    const compilerOptions = {
      noEmit: true,
      strict: true,
      skipLibCheck: true,
      target: 'es2023',
      module: 'preserve',
      types: ['node'],
    }
    const cwd = scratch({
      'consumer.ts': consumer,
      'tsconfig.json': JSON.stringify({ compilerOptions, files: ['consumer.ts'] }),
    })
    install(cwd, 'cordis-boot', 'cordis', '@types/node')
    const result = await runNode([join(projectRoot, 'node_modules/typescript/bin/tsc')], { cwd })
    expect(result).toMatchObject({ status: 0, stdout: '' })
  })

  it('still gives plugins every member of the launcher', async () => {
    const plugin = `
      export const inject = ['launcher']
      export function apply({ launcher }) {
        const { name, state, ready, stdin, stdout } = launcher
        const methods = ['warn', 'projectOrigin', 'hold', 'exit', 'restart']
        console.log(JSON.stringify({
          name,
          state,
          ready: ready instanceof Promise,
          stdin: stdin.readable,
          stdout: stdout.writable,
          ...Object.fromEntries(methods.map((method) => [method, typeof launcher[method]])),
        }))
      }`
    const cwd = scratch({ 'cordis.yml': '- name: ./members.mjs', 'members.mjs': plugin })
    const result = await runBin('cordis-boot', ['run'], { cwd })
    expect(result).toMatchObject({ status: 0, stderr: '' })
    expect(JSON.parse(result.stdout)).toEqual({
      name: 'cordis-boot',
      state: 'starting',
      ready: true,
      stdin: true,
      stdout: true,
      ...functions('warn', 'projectOrigin', 'hold', 'exit', 'restart'),
    })
  })
})

describe('the released bins', () => {
  const { bin } = JSON.parse(readFileSync(join(projectRoot, 'package.json'), 'utf8'))

  it.each(['cordis-boot', 'cordis-stdio-agent', 'cordis-acp-agent'])(
    '%s is still installed, with the common flags',
    async (name) => {
      expect(join(projectRoot, bin[name])).toBe(binPath(name))
      const result = await runBin(name, ['--help'])
      expect(result).toMatchObject({ status: 0 })
      expect(flagsIn(result.stdout)).toMatchObject(expectedFlags())
    },
  )

  it('cordis-boot still lists its commands', async () => {
    const { stdout } = await runBin('cordis-boot', ['--help'])
    const listed = stdout.match(/(?<=^  )[a-z]+/gm)
    expect(listed).toEqual(
      expect.arrayContaining([...Object.keys(COMMANDS), 'init', 'config', 'plugin']),
    )
  })

  it.each(Object.keys(COMMANDS))('cordis-boot %s still has its flags', async (command) => {
    const result = await runCli(command, '--help')
    expect(result).toMatchObject({ status: 0 })
    expect(flagsIn(result.stdout)).toMatchObject(expectedFlags(COMMANDS[command]))
  })
})
