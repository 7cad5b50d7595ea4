// CommonJS, since only `require` is lazy, synchronous and visible to a bundler all at once.
exports.findFiles = (globs, cwd) => require('tinyglobby').globSync(globs, { cwd }).sort()
