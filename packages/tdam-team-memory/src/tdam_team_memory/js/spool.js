// The outbox's folder: one file for each finding, on the disk before `add` returns.

import * as fs from 'node:fs'
import { dirname, join } from 'node:path'
import { Lease } from './lease.js'

/** What stands in for the lease when the folder cannot be used. */
const NO_LEASE = { isHeld: true, release() {} }

export class Spool {
  /** Findings that the disk did not take. They wait here, for as long as the process lives. */
  #unsaved = new Map()
  #onError
  #reported

  constructor(folder, onError) {
    this.folder = folder
    this.#onError = onError
  }

  /** Keep a finding, and return its name. */
  add(finding) {
    const name = `${finding.id}.json`
    const saved = this.#onDisk(() => this.#write(name, JSON.stringify(finding)))
    if (!saved) this.#unsaved.set(name, finding)
    return name
  }

  /** The names of the findings that wait, whichever process left them. */
  names() {
    const files = this.#onDisk(() => fs.readdirSync(this.folder)) ?? []
    return [...new Set([...files.filter((name) => name.endsWith('.json')), ...this.#unsaved.keys()])]
  }

  /** Each waiting name with its finding, oldest first. The finding is missing if its file is damaged. */
  entries() {
    const found = this.names().map((name) => [name, this.#unsaved.get(name) ?? this.#read(name)])
    return found.sort(([, a], [, b]) => (a?.at ?? 0) - (b?.at ?? 0))
  }

  remove(name) {
    if (!this.#unsaved.delete(name)) fs.rmSync(join(this.folder, name), { force: true })
  }

  /** Stop sending a finding, but keep its file. Return the file's new path. */
  setAside(name) {
    const file = join(this.folder, name)
    if (!this.#unsaved.delete(name) && fs.existsSync(file)) fs.renameSync(file, `${file}.refused`)
    return `${file}.refused`
  }

  isSetAside(name) {
    return fs.existsSync(join(this.folder, `${name}.refused`))
  }

  /** Return the right to deliver, or null while another process has it. */
  lease() {
    const lease = this.#onDisk(() => Lease.take(this.folder))
    return lease === undefined ? NO_LEASE : lease
  }

  #read(name) {
    const text = fs.readFileSync(join(this.folder, name), 'utf8')
    try {
      return JSON.parse(text)
    } catch {
      return undefined
    }
  }

  #write(name, text) {
    const created = fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 })
    const draft = join(this.folder, `${name}.draft`)
    fs.writeFileSync(draft, text, { mode: 0o600 })
    sync(draft, 'r+')
    fs.renameSync(draft, join(this.folder, name))
    // A new name is durable once its folder is synced. Windows cannot open a folder, and need not.
    if (process.platform !== 'win32') {
      const top = created ? dirname(created) : this.folder
      for (let folder = this.folder; ; folder = dirname(folder)) {
        sync(folder, 'r')
        if (folder === top || folder === dirname(folder)) break
      }
    }
    return true
  }

  // A missing file or folder is no fault: another process sent it, or nothing was ever queued.
  #onDisk(action) {
    try {
      return action()
    } catch (error) {
      if (error.code !== 'ENOENT' && error.code !== this.#reported) {
        this.#reported = error.code
        this.#onError(new Error(`The outbox ${this.folder} failed: ${error.code ?? error.name}.`))
      }
      return undefined
    }
  }
}

function sync(path, flags) {
  const descriptor = fs.openSync(path, flags)
  try {
    fs.fsyncSync(descriptor)
  } finally {
    fs.closeSync(descriptor)
  }
}
