import { createRequire } from 'node:module'
import { fileURLToPath } from 'node:url'

/**
 * The modules that this process has loaded from outside node_modules. Node lists its ES modules only to a debugger, so
 * this one asks itself: the session opens no port.
 */
export async function loadedFiles(): Promise<string[]> {
  const files = Object.keys(createRequire(import.meta.url).cache)
  const session = new (await import('node:inspector')).Session()
  const note = ({ params: { url } }: { params: { url: string } }): void => {
    if (url.startsWith('file:///')) files.push(fileURLToPath(url))
  }
  session.connect()
  session.on('Debugger.scriptParsed', note).on('Debugger.scriptFailedToParse', note).post('Debugger.enable')
  session.disconnect()
  return files.filter((file) => !/[/\\]node_modules[/\\]/.test(file))
}
