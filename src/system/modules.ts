import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'

/**
 * The modules that this process has loaded, or failed to parse, outside node_modules. Node lists its ES modules
 * only to a debugger, so this process asks itself. The session opens no port.
 */
export function loadedModules(): string[] {
  const urls: string[] = []
  const session = new (process.getBuiltinModule('node:inspector').Session)()
  session.connect()
  for (const event of ['Debugger.scriptParsed', 'Debugger.scriptFailedToParse'] as const)
    session.on(event, ({ params }) => urls.push((params as { url: string }).url))
  session.post('Debugger.enable')
  session.disconnect()
  const modules = urls.filter((url) => url.startsWith('file:///')).map((url) => fileURLToPath(url))
  return [...modules, ...Object.keys(createRequire(import.meta.url).cache)].filter(
    (file) => !/[/\\]node_modules[/\\]/.test(file),
  )
}
