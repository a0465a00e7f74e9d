// Prints what chokidar reports of src, and the heading of a file that has changed.
import { readFileSync } from 'node:fs'
import { watch } from 'chokidar'

watch('src', { ignoreInitial: true })
  .on('ready', () => console.log('ready'))
  .on('add', (path) => console.log('add', path))
  .on('unlink', (path) => console.log('unlink', path))
  .on('change', (path) => console.log('change', path, readFileSync(path, 'utf8').match(/<h1>.*/)?.[0]))
