export { secretsInConfig } from './secret-data.ts'
export { secretsInValue, secretSpans } from './secret-forms.ts'
export { isPlainWord, isSecretName, MASK } from './secret-names.ts'
