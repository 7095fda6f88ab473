import js from '@eslint/js';
import globals from 'globals';

export default [
  js.configs.recommended,
  {
    languageOptions: {globals: globals.node},
    rules: {
      'eqeqeq': 'error',
      'max-len': ['error', 120],
      'no-shadow': 'error',
      'no-var': 'error',
      'prefer-const': 'error',
      'quotes': ['error', 'single', {avoidEscape: true, allowTemplateLiterals: true}],
      'semi': 'error',
    },
  },
  {files: ['src/admin/dashboard/*.js'], languageOptions: {globals: globals.browser}},
];
