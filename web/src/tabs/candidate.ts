// A tab's turn as the owner of a session.
import { coded } from '../errors.js'
import { names, unpack, type WorkerNews } from './protocol.js'

/**
 * Waits for the session's lock, and keeps a Worker on the session while it has that. Once the signal
 * aborts, it closes the session and resolves. It rejects if the session cannot be opened or closed.
 */
export async function standAsOwner(options: { name: string }, startWorker: () => Worker, signal: AbortSignal): Promise<void> {
  while (!signal.aborted) { // again after a crash of the engine
    await navigator.locks.request(names.ownerLock(options.name), { signal }, () => own(options, startWorker(), signal)).catch((error) => {
      if (error !== signal.reason) throw error
    })
  }
}

function own(options: object, worker: Worker, signal: AbortSignal): Promise<void> {
  let isOpen = false
  const close = () => worker.postMessage({ vfsmirror: 'close' })
  return new Promise<void>((resolve, reject) => {
    worker.addEventListener('error', ({ message = 'its script did not load; serve it there, or start it with the worker option' }) => {
      if (!isOpen) reject(coded('ERR_WORKER_NOT_STARTED', `the session's Worker did not start: ${message}`))
    })
    worker.addEventListener('message', ({ data, ports }: MessageEvent<WorkerNews | undefined>) => {
      switch (data?.vfsmirror) {
        case 'listening':
          return worker.postMessage({ vfsmirror: 'open', options })
        case 'open':
          isOpen = true
          return signal.aborted ? close() : signal.addEventListener('abort', close)
        case 'asking':
          return ports[0].postMessage('here')
        case 'ended':
          return resolve()
        case 'failed':
          return reject(unpack(data.error))
      }
    })
  }).finally(() => {
    signal.removeEventListener('abort', close)
    worker.terminate()
  })
}
