/** Fetching the site's files. */

import { InputError } from "./errors.js";

/** @param {string | URL} folder */
export function folderUrl(folder) {
  return new URL(String(folder).replace(/\/?$/, "/"), globalThis.location?.href);
}

/** @param {URL} url @param {string} [sha256] */
export async function download(url, sha256) {
  const name = url.pathname.split("/").at(-1);
  const content = await fetch(url, { cache: "no-cache" })
    .then((response) => (response.ok ? response.arrayBuffer() : null))
    .catch(() => {
      throw new InputError(`${name} could not be fetched. Check the connection, then reload.`);
    });
  if (!content || (sha256 && sha256 !== (await digest(content)))) {
    throw new InputError(
      `${name} is missing, damaged or from another build. Write the site again with mltsf web.`,
    );
  }
  return new Uint8Array(content);
}

/** @param {ArrayBuffer} content */
async function digest(content) {
  const bytes = new Uint8Array(await crypto.subtle.digest("SHA-256", content));
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");
}
