import { isUtf8 } from 'node:buffer'
import { type ContentBlock, type EmbeddedResource, RequestError } from '@agentclientprotocol/sdk'

/** A prompt's blocks as the one text that a model takes. A link is passed on, and never opened. */
export function promptText(blocks: readonly ContentBlock[]): string {
  const text = blocks.map(blockText).join('\n')
  if (!text.trim()) throw RequestError.invalidParams(undefined, 'the prompt is empty')
  return text
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource') {
    const uri = JSON.stringify(block.resource.uri)
    return `<resource uri=${uri}>\n${resourceText(block)}\n</resource>`
  }
  throw RequestError.invalidParams(
    undefined,
    `this agent reads only text, and the prompt holds ${block.type} content`,
  )
}

function resourceText({ resource }: EmbeddedResource): string {
  if ('text' in resource) return resource.text
  const bytes = Buffer.from(resource.blob, 'base64')
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString()
  const kind = resource.mimeType ?? 'data'
  return `[${bytes.length} bytes of ${kind}, left out because they are not text]`
}
