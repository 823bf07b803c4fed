/** Keeps a whole copy of one version of the site, and serves that first. */

const worker = /** @type {ServiceWorkerGlobalScope} */ (/** @type {unknown} */ (self));

/**
 * `mltsf web` fills this in. Each file has its integrity, and an engine is kept only if it is used.
 * @type {{version: string, files: Record<string, string>, engines: Record<string, string>}}
 */
const SITE = JSON.parse("{}");

const { scope } = worker.registration;
const CACHE = `${scope} ${SITE.version}`;

async function install() {
  const used = new URL(worker.location.href).searchParams.getAll("engine"); // on the first visit
  const engines = Object.entries(SITE.engines).filter(([name]) => used.includes(name));
  const requests = [...Object.entries(SITE.files), ...engines].map(
    ([name, integrity]) => new Request(new URL(name, scope), { cache: "no-cache", integrity }),
  );
  await (await caches.open(CACHE)).addAll(requests);
  await worker.skipWaiting();
}

async function activate() {
  // Other sites may share the origin, and with it the caches.
  const old = (await caches.keys()).filter(
    (name) => name.startsWith(`${scope} `) && name !== CACHE,
  );
  await Promise.all(old.map((name) => caches.delete(name)));
  await worker.clients.claim();
}

/** @param {Request} request */
async function answer(request) {
  const url = request.url.replace(/\/index\.html(?=$|[?#])/, "/");
  const cache = await caches.open(CACHE);
  const kept = await cache.match(url, { ignoreSearch: true });
  if (kept) return isolated(kept);
  const integrity = SITE.engines[url.slice(scope.length)];
  if (!integrity) return fetch(request);
  const engine = await fetch(url, { cache: "no-cache", integrity });
  await cache.put(url, engine.clone()).catch(() => {}); // it works without, while online
  return isolated(engine);
}

/** With the headers that let a page use threads, which static hosts lack. @param {Response} response */
function isolated(response) {
  const headers = new Headers(response.headers);
  headers.set("Cross-Origin-Opener-Policy", "same-origin");
  headers.set("Cross-Origin-Embedder-Policy", "require-corp");
  return new Response(response.body, { headers });
}

worker.addEventListener("install", (event) => event.waitUntil(install()));
worker.addEventListener("activate", (event) => event.waitUntil(activate()));
worker.addEventListener("fetch", (event) => event.respondWith(answer(event.request)));
