/** There before any entry starts: `loader` comes with every boot, and `launcher` with our bins. */
export const GIVEN_SERVICES: readonly string[] = ['loader', 'launcher']
