import { checkKeys, string } from '../checks.js'
import { coded } from '../errors.js'
import { spareSuffix } from './files.js'
import { closedFiles } from './opfs.js'

/**
 * The two files of a session that is not open, named NAME.log and NAME.log.vfsmirror-spare. Saved side by side,
 * they are a store for mirrorctl and for Node. Read them before the session is opened again.
 */
export async function download(where: { name: string }): Promise<File[]> {
  checkKeys(where, ['name'], 'where')
  const files = await closedFiles(string('name', where.name))
  if (!files) throw coded('ERR_STORE_IN_USE', `store is in use: a tab or Worker has ${JSON.stringify(where.name)} open`)
  return files.map((file, i) => new File([file], `${where.name}.log${i === 0 ? '' : spareSuffix}`))
}
