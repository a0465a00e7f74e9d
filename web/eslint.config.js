import js from '@eslint/js'
import globals from 'globals'
import ts from 'typescript-eslint'

export default ts.config({ ignores: ['dist'] }, js.configs.recommended, ts.configs.recommended, {
  languageOptions: { globals: { ...globals.node, ...globals.browser } },
  rules: { eqeqeq: ['error', 'smart'], '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }] },
}, { files: ['**/*.cts'], rules: { '@typescript-eslint/no-require-imports': 'off' } })
