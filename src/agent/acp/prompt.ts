import { RequestError, type ContentBlock } from '@agentclientprotocol/sdk'

/** A prompt's blocks as the one text that a model takes. A link is passed on, and never opened. */
export function promptText(blocks: readonly ContentBlock[]): string {
  const text = blocks.map(blockText).join('\n')
  if (!text.trim()) throw RequestError.invalidParams(undefined, 'the prompt is empty')
  return text
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource' && 'text' in block.resource) {
    return `<resource uri=${JSON.stringify(block.resource.uri)}>\n${block.resource.text}\n</resource>`
  }
  const kind = block.type === 'resource' ? 'a binary resource' : `${block.type} content`
  throw RequestError.invalidParams(undefined, `this agent reads only text, and the prompt holds ${kind}`)
}
