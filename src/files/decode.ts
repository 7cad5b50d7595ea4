import { isUtf8 } from 'node:buffer'

export interface DecodedText {
  text: string
  /** `windows-1252` is a guess, made when the bytes are not UTF-8. */
  encoding: 'utf-8' | 'utf-16le' | 'utf-16be' | 'windows-1252'
}

// Node's own windows-1252 decoder gives Latin-1 for these 32 bytes on some versions.
const WINDOWS_1252_HIGH = '€\x81‚ƒ„…†‡ˆ‰Š‹Œ\x8dŽ\x8f\x90‘’“”•–—˜™š›œ\x9džŸ'

/** Reads text as editors and PowerShell save it, and drops the byte order mark. */
export function decodeText(bytes: Buffer): DecodedText {
  const utf16 = utf16Encoding(bytes)
  if (utf16) return { text: new TextDecoder(utf16).decode(bytes), encoding: utf16 }
  if (isUtf8(bytes)) return { text: bytes.toString().replace(/^\ufeff/, ''), encoding: 'utf-8' }
  const latin1 = bytes.toString('latin1').replace(/^\xef\xbb\xbf/, '')
  return { text: latin1.replace(/[\x80-\x9f]/g, (char) => WINDOWS_1252_HIGH[char.charCodeAt(0) - 0x80]!), encoding: 'windows-1252' }
}

/** By its mark, or without one by the zero bytes of two ASCII characters. */
function utf16Encoding([a, b, c, d]: Buffer): 'utf-16le' | 'utf-16be' | undefined {
  if ((a === 0xff && b === 0xfe) || (a && b === 0 && c && d === 0)) return 'utf-16le'
  if ((a === 0xfe && b === 0xff) || (a === 0 && b && c === 0 && d)) return 'utf-16be'
}
