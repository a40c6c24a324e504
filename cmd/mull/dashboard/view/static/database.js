// One table in the browser's IndexedDB, whose rows each have a key.

const done = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

export class Table {
  constructor(database, name) {
    this.name = name;
    this.database = database;
  }

  async transaction(mode) {
    if (!this.opened) {
      const opening = indexedDB.open(this.database);
      opening.onupgradeneeded = () => opening.result.createObjectStore(this.name, { keyPath: "key" });
      this.opened = done(opening);
    }
    return (await this.opened).transaction(this.name, mode);
  }

  async all() {
    return done((await this.transaction("readonly")).objectStore(this.name).getAll());
  }

  async get(key) {
    return done((await this.transaction("readonly")).objectStore(this.name).get(key));
  }

  async write(change) {
    const transaction = await this.transaction("readwrite");
    change(transaction.objectStore(this.name));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
  }
}
