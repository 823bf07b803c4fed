/** The taught examples in IndexedDB. */

/** @typedef {import("../runtime/recognizer.js").Take & {fps: number, time: number}} Example */

// Sites that share an origin each keep their own.
const NAME = `keras_mltsf ${new URL("..", import.meta.url).pathname}`;
const STORE = "examples";

/** @returns {Promise<Example[]>} */
export async function readExamples() {
  const request = await inTransaction("readonly", (store) => store.getAll());
  return request.result;
}

/** All of it or nothing. @param {Example[]} put @param {string[]} remove ids */
export async function writeExamples(put, remove) {
  await inTransaction("readwrite", (store) => {
    for (const id of remove) store.delete(id);
    for (const example of put) store.put(example);
  });
  navigator.storage?.persist?.(); // asks the browser not to clear them when room gets short
}

/** @template T @param {IDBTransactionMode} mode @param {(store: IDBObjectStore) => T} work */
async function inTransaction(mode, work) {
  /** @type {IDBDatabase} */
  const database = await new Promise((resolve, reject) => {
    const request = indexedDB.open(NAME, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(STORE, { keyPath: "id" });
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  const transaction = database.transaction(STORE, mode, { durability: "strict" });
  database.close(); // once the transaction is over
  let result;
  try {
    result = work(transaction.objectStore(STORE));
  } catch (error) {
    transaction.abort();
    throw error;
  }
  await new Promise((resolve, reject) => {
    transaction.oncomplete = resolve;
    transaction.onabort = () => reject(transaction.error);
  });
  return result;
}
