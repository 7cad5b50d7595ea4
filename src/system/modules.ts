import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'

/**
 * Starts to record modules. The function that it returns stops that, and lists those outside
 * node_modules that were ever loaded, or that failed to parse since this call. Node tells that only
 * to a debugger, so this process attaches to itself. The session opens no port.
 */
export function watchModules(): () => string[] {
  const urls: string[] = []
  const session = new (process.getBuiltinModule('node:inspector').Session)()
  session.connect()
  for (const event of ['Debugger.scriptParsed', 'Debugger.scriptFailedToParse'] as const)
    session.on(event, ({ params }) => urls.push((params as { url: string }).url))
  session.post('Debugger.enable')
  return () => {
    session.disconnect()
    const files = urls.filter((url) => url.startsWith('file:///')).map((url) => fileURLToPath(url))
    return [...files, ...Object.keys(createRequire(import.meta.url).cache)].filter(
      (file) => !/[/\\]node_modules[/\\]/.test(file),
    )
  }
}

export function loadedModules(): string[] {
  return watchModules()()
}

/** Whether plugin-hmr is among these plugins and can reload code, which it cannot before Node 22. */
export function reloadsPlugins(
  specifiers: readonly string[],
  nodeFlags: readonly string[],
): boolean {
  const canReload =
    nodeFlags.includes('--expose-internals') && parseInt(process.versions.node) >= 22
  return canReload && specifiers.some((specifier) => specifier.endsWith('plugin-hmr'))
}
