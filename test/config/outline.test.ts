import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { readOutline } from '../../src/config/outline.ts'
import { placeOf, positionOf } from '../../src/config/place.ts'
import { formatProblem } from '../../src/report/line.ts'
import { project } from '../support/app.ts'

const outlineOf = (config, files = {}) =>
  readOutline({ config: join(project({ 'cordis.yml': config, ...files }), 'cordis.yml') })
const linesOf = (config, files) =>
  outlineOf(config, files).problems.map(
    (problem) => `${problem.code} ${formatProblem('', problem).slice(2)}`,
  )
const include = (path, more = '') => `- name: cordis:include\n  config:\n    path: ${path}\n${more}`

describe('a file that is not a list of entries', () => {
  it.each([
    ['', 'config-not-a-list cordis.yml: the config is empty'],
    [
      '# top\nplugins: []',
      'config-not-a-list cordis.yml:2:1: the config must be a list of entries, not a map',
    ],
    [
      'hello',
      'config-not-a-list cordis.yml:1:1: the config must be a list of entries, not a single value',
    ],
    [
      '- name: a\n---\n- name: b',
      'config-not-a-list cordis.yml:1:1: the config holds more than one YAML document',
    ],
    [
      '- name: @scope/a',
      'config-syntax cordis.yml:1:9: bad indentation of a mapping entry; put quotes around a name that starts with @',
    ],
    ['```yaml\n- name: a\n```', 'remove the ``` lines'],
    ['# mine\n[]\n- name: a', 'cordis.yml:2: items follow "[]"'],
    ['// mine\n[]', 'comments start with #'],
    ['- name:\u00a0./a.js', 'has a no-break space after its key'],
    ['- name: a\n  name: b', 'config-syntax cordis.yml:2:3: duplicated mapping key'],
    ['- name: a\n  disabled: !js true', 'unknown or misused tag; write !!js'],
    ['- name: a\n  config: !!js `${a}/b`', 'put quotes around all that follows !!js'],
    ['- name: a\n  config: !!js "a" + b', 'put quotes around all that follows !!js'],
    ['- name: a\n  disabled: !!js a ? b : c', 'put quotes around all that follows !!js'],
    ['- name: a\n  disabled: !!js !a', 'put quotes around all that follows !!js'],
    ['- { name: a, config: !!js a, id: @b }', 'a name that starts with @'],
    ['- name: a\n\tconfig: !!js a', 'indent with spaces'],
    ['- name: a\n  config: !!js', 'unknown or misused tag'],
  ])('%j', (config, line) => expect(linesOf(config)).toEqual([expect.stringContaining(line)]))

  it.each(['*hunter2', '!hunter2', '!hunter2!x', '"hunter2'])(
    'never quotes the value %s',
    (value) => {
      expect(linesOf(`- name: a\n  config:\n    password: ${value}\n`)).toEqual([
        expect.not.stringContaining('hunter2'),
      ])
    },
  )
})

describe('an entry', () => {
  it.each([
    ['- name: a\n-\n- name: b', 'entry-invalid cordis.yml:2:1: this entry is empty'],
    [
      '- name: cordis:group\n  config:\n    - name: a\n    -\n',
      'entry-invalid cordis.yml:4:5: this entry is empty',
    ],
    [
      '- name: cordis:group\n  config: &list\n    - ~\n',
      'entry-invalid cordis.yml:3:7: this entry is empty',
    ],
    ['- name: cordis:group\n  config: &list\n    - name: a\n    -\n', 'this entry is empty'],
    [
      '- <<: { name: cordis:group, config: [{ nmae: a }] }',
      'entry-key-misspelt cordis.yml:1:38: this entry',
    ],
    [
      '- <<: { name: cordis:include, config: { path: ./x.yml, initial: [], patches: a } }',
      'patch-invalid cordis.yml:1:78',
    ],
    ['- name:./a.js', 'this entry is not a map; write "- name: ./a.js"'],
    ['- my secret words', 'this entry is not a map; write "- name: ./plugin.js"'],
    ['- [a]', 'this entry is not a map'],
    ['- config: 1', 'this entry has no name'],
    ['- name: " "', 'this entry has the wrong kind of value for "name"'],
    ['- name: !!js a', 'this entry has the wrong kind of value for "name"'],
    ['- { name: a, id: [1] }', 'a has the wrong kind of value for "id"'],
    ['- { name: a, disabled: "false" }', 'a has text for "disabled", and any text counts as true'],
    ['- { name: a, optional: no }', 'a has text for "optional"'],
    [
      '- { name: a, inject: db }',
      'a has the wrong kind of value for "inject"; write a list of service names',
    ],
    ['- { name: a, inject: [1] }', 'a has the wrong kind of value for "inject"'],
    ['- { name: a, isolate: [db] }', 'a has the wrong kind of value for "isolate"'],
    [
      '- { name: a, enabled: false }',
      'entry-key-misspelt cordis.yml:1:3: a has the key "enabled", which the loader would ignore; write "disabled: true"',
    ],
    ['- { name: a, disabeld: true }', 'did you mean "disabled"?'],
    [
      '- { name: a, id: 1 }\n- name: cordis:group\n  config: [{ name: b, id: "1" }]',
      'entry-id-duplicate cordis.yml:3:12: b has the id "1", which a on line 1',
    ],
    ['- { name: a, id: "x:y" }', 'entry-id-invalid cordis.yml:1:3: a has the id "x:y"'],
    ['- { name: cordis:group, config: { name: a } }', 'is a group whose config is not a list'],
    ['- name: cordis:include', 'cordis:include names no file'],
    ['- { name: cordis:include, config: { pth: a.yml } }', 'did you mean "path"?'],
  ])('is refused: %j', (config, line) =>
    expect(linesOf(config)).toEqual([expect.stringContaining(line)]),
  )

  it.each([
    '---\n- name: a\n---\n',
    '- { name: a, label: x, uid: 1, if: 2, $disabled: true, _config: 1, enabled: true, patch: 1 }',
    '- { name: a, names: [b], disabled: 0, inject: { db: {} }, isolate: ~, id: "" }',
    '- { name: a, disabled: yes }',
    '- { name: a, enabled: 1 }',
    '- name: cordis:group',
    '- { name: ./own-group.js, group: true, config: [{ name: a }] }',
    '- { name: ./own-group.js, group: true, config: { size: 1 } }',
    '[\n\t{ "name": "a", "config": { "n": 1e3 } }\n]',
    '- { name: cordis:include, config: !!js x }',
    '- { name: cordis:include, config: { path: !!js x } }',
  ])('is accepted: %j', (config) => expect(linesOf(config)).toEqual([]))

  it('keeps its position through aliases, merges and any line ending', () => {
    const config = [
      '# top\r\n',
      '- &one\r\n',
      '  name: a\r\n',
      '\r\n',
      '- *one\r',
      '- &group { name: cordis:group, config: [{ name: b }] }\n',
      '- <<: *group\n',
    ].join('')
    const positions = outlineOf(config)
      .entries.map(({ options }) => positionOf(placeOf(options)))
      .map(({ line, column }) => `${line}:${column}`)
    expect(positions).toEqual(['2:3', '5:3', '6:3', '6:41', '7:3', '6:41'])
  })
})

describe('an include', () => {
  const base = {
    'base.yml':
      '- { id: db, name: a }\n- { id: all, name: cordis:group, group: true, config: [{ name: c }] }',
  }

  it.each([
    ['{ id: db }', 'patch-invalid cordis.yml:4:14: "patches" is not a list'],
    ['[db]', 'patch-invalid cordis.yml:4:15: this patch is not a map'],
    ['[{ disabled: true }]', 'this patch has no id'],
    ['[{ id: db, disable: true }]', 'this patch has the key "disable"'],
    ['[{ id: db, disabled: no }]', 'this patch has text for "disabled"'],
    [
      '[{ id: nothing }]',
      'patch-unmatched cordis.yml:4:15: this patch is for the id "nothing", which no entry in base.yml has; give that id',
    ],
    ['[{ id: bd }]', 'did you mean "db"?'],
    ['[{ id: db, name: b }]', 'this patch expects "db" to be b, but it is a'],
    ['[{ id: db, name: ./b.js }]', 'this patch expects "db" to be ./b.js, but it is a'],
    ['[{ id: db, insert: [] }]', 'this patch inserts into "db", which is not a group'],
    ['[{ id: "all:db" }]', 'which no entry in base.yml has; give'],
    ['[{ insert: a }]', 'this patch has an "insert" that is not a list'],
    [
      '[{ insert: [{ id: db, name: c }] }]',
      'entry-id-duplicate cordis.yml:4:26: c has the id "db"',
    ],
    [
      '[{ id: all, config: [{ nmae: c }] }]',
      'entry-key-misspelt cordis.yml:4:35: this entry has the key "nmae"',
    ],
  ])('refuses the patches %s', (patches, line) => {
    expect(linesOf(include('./base.yml', `    patches: ${patches}`), base)).toEqual([
      expect.stringContaining(line),
    ])
  })

  it('is reported at its entry when the file is missing or unreadable', () => {
    expect(linesOf(include('./gone.yml') + include('./sub'), { 'sub/x': '' })).toEqual([
      'config-missing cordis.yml:1:3: the included file gone.yml does not exist; create it, or correct the path',
      'config-unreadable cordis.yml:4:3: the included file sub is a directory',
    ])
  })

  it('takes its initial entries in place of a missing file', () => {
    const { entries, problems } = outlineOf(include('./gone.yml', '    initial: [{ name: a }]'))
    expect(entries[1].options.name).toBe('a')
    expect(problems).toEqual([])
  })

  it('detects a cycle through a symlink', () => {
    const dir = project({ 'cordis.yml': include('./again/cordis.yml') })
    symlinkSync('.', join(dir, 'again'))
    expect(readOutline({ config: join(dir, 'cordis.yml') }).problems).toMatchObject([
      { code: 'include-cycle' },
    ])
  })

  it.each([
    ['disabled: true', []],
    ['disabled: !!js x', ['warning']],
    ['optional: true', ['warning']],
    ['inject: [generator]', ['warning']],
  ])('with "%s" is not an error when its file is missing', (key, severities) => {
    expect(
      outlineOf(include('./gone.yml', `  ${key}`)).problems.map(({ severity }) => severity),
    ).toEqual(severities)
  })

  it('is reported as a whole for bad patches that an expression made', () => {
    const evaluate = (value) =>
      value?.__jsExpr ? { path: './base.yml', patches: [{ id: 'nothing' }] } : value
    const { problems } = readOutline(
      {
        config: join(
          project({ 'cordis.yml': '- name: cordis:include\n  config: !!js made', ...base }),
          'cordis.yml',
        ),
      },
      evaluate,
    )
    expect(problems).toMatchObject([{ code: 'patch-unmatched', position: { line: 2 } }])
  })

  it('is not followed while an expression decides what it holds', () => {
    expect(
      outlineOf(include('./base.yml', '    patches: [{ id: !!js x }]'), base).entries,
    ).toHaveLength(1)
  })

  it('passes its enabled state on to its entries', () => {
    const config = `
      - { name: cordis:include, disabled: !!js x, config: { path: ./base.yml } }
      - { name: cordis:group, disabled: true, config: [{ name: b }] }`
    expect(outlineOf(config, base).entries.map(({ enabled }) => enabled)).toEqual([
      undefined,
      undefined,
      undefined,
      undefined,
      false,
      false,
    ])
  })
})

describe('limits', () => {
  const chain = (length, copies) =>
    Object.fromEntries(
      Array.from({ length }, (_, n) => [
        `${n}.yml`,
        n + 1 < length ? include(`./${n + 1}.yml`).repeat(copies) : '[]',
      ]),
    )

  it.each([
    ['size', `#${'x'.repeat(4 << 20)}`, {}, 'is larger than the limit of 4 MiB'],
    [
      'entries',
      '- name: a\n'.repeat(10_002),
      {},
      'cordis.yml: the config passes the limit of 10000 entries',
    ],
    [
      'entries, through includes',
      include('./0.yml'),
      chain(30, 2),
      'the config passes the limit of 10000 entries',
    ],
    ['include depth', include('./0.yml'), chain(33, 1), 'includes nest past the limit of 32 files'],
    ['nesting', '['.repeat(5000), {}, 'nests past the limit of 100 levels'],
    ['an alias inside itself', '- &a [*a]', {}, 'this entry contains itself'],
    [
      'aliases of long text',
      `- name: a\n  config: [&t "${'x'.repeat(1 << 20)}"${', *t'.repeat(20)}]`,
      {},
      'a expands, through its aliases, past the limit of 16 MiB',
    ],
  ])('reports the limit on %s', (_, config, files, line) =>
    expect(linesOf(config, files)).toEqual([expect.stringContaining(line)]),
  )

  it('accepts a config at the limits', () => {
    expect(linesOf('- name: a\n'.repeat(10_000))).toEqual([])
    expect(linesOf(include('./0.yml'), chain(32, 1))).toEqual([])
  })
})

describe('a file that is not UTF-8', () => {
  const latin1 = (text) => Buffer.from(text, 'latin1')

  it.each([
    ['a value in Latin-1', latin1('# caf\xe9\n- name: a\n  config: caf\xe9'), 3],
    ['UTF-16 with no byte order mark', Buffer.from('- name: a', 'utf16le'), 1],
  ])('is refused at its line for %s', (_, bytes, line) => {
    expect(linesOf(bytes)).toEqual([
      `config-unreadable cordis.yml:${line}: this line is not UTF-8; save the file as UTF-8`,
    ])
  })

  it('is accepted if only a comment is affected', () => {
    expect(linesOf(latin1('# caf\xe9\n- name: a # caf\xe9'))).toEqual([])
  })
})
