/** Keeping the site on the device. */

import { write } from "./dom.js";

const SITE = new URL("..", import.meta.url);
const SCRIPT = new URL("service-worker.js", SITE).href;

/** Whether this page came from the kept copy, and not by another site's worker. */
function isKept() {
  return navigator.serviceWorker?.controller?.scriptURL.startsWith(SCRIPT);
}

/** Calls back when a new version of the site has replaced the kept one. @param {() => void} callback */
export function onNewVersion(callback) {
  if (!isKept()) return;
  const workers = navigator.serviceWorker;
  workers.addEventListener("controllerchange", callback);
  workers.ready.then((registration) => registration.update()).catch(() => {}); // as when offline
}

/**
 * Call it once all is loaded, so that nothing is downloaded twice.
 * @param {string[]} engineFiles
 */
export async function keepOffline(engineFiles) {
  if (isKept()) return write("#offline", "Yes");
  const script = new URL(SCRIPT);
  for (const file of engineFiles)
    script.searchParams.append("engine", file.slice(SITE.href.length));
  try {
    const registration = await navigator.serviceWorker.register(script);
    const worker = registration.active ?? registration.installing ?? registration.waiting;
    while (worker && !["activated", "redundant"].includes(worker.state)) {
      await new Promise((wake) => worker.addEventListener("statechange", wake, { once: true }));
    }
    write("#offline", registration.active ? "Yes" : "No: it could not be stored");
  } catch {
    write("#offline", "Not in this browser");
  }
}
