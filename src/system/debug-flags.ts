/** The flags with which Node opens a debugger's port. */
const OPENS_PORT = /(?<=^|\s)"?--inspect(?:[-_](?:brk|wait))?(?:=\S*|"?)(?=\s|$)/g

/** Whether Node opens a debugger's port, given these arguments and this `NODE_OPTIONS`. */
export function opensDebugPort(args: readonly string[], nodeOptions = ''): boolean {
  return [...args, nodeOptions].join(' ').search(OPENS_PORT) >= 0
}

export function withoutDebugPort(nodeOptions: string | undefined): string | undefined {
  return nodeOptions?.replace(OPENS_PORT, '')
}
