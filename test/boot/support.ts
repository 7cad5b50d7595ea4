import * as app from '../support/app.ts'

/** For trees whose missing service never comes, and whose stuck start never ends. */
export const SHORT = { ...app.QUICK, service: 60, interruptedStart: 30, afterFailure: 300 }

/** As in support/app.ts, without sitting out the waits that cannot end well. */
export const bootPlugins = (config, builtins, options = {}) =>
  app.bootPlugins(config, builtins, { deadlines: SHORT, ...options })
