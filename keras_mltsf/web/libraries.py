"""A site's `lib/`: the packages' files, as ES modules that need no bundler or import map."""

import gzip

from keras_mltsf.web.packages import D3_DSV, FFLATE, LITERT, MEDIABUNNY, archives, members

THREADED = "litert_wasm_threaded_internal"
ENGINES = (THREADED, "litert_wasm_internal", "litert_wasm_compat_internal")
"""For a page that may use threads, for one that may not, and for browsers without relaxed SIMD."""

# The script declares this function inside a block, from where a module does not hoist it.
_MODULE_END = b"function custom_dbg() {}\nexport default ModuleFactory;\n"
_MODULES = {
    MEDIABUNNY: "dist/bundles/mediabunny.min.mjs",
    FFLATE: "esm/browser.js",
    D3_DSV: "dist/d3-dsv.min.mjs",
}


def library_files() -> tuple[dict[str, bytes], str]:
    """The files by their path in a site, and their licences."""
    packed = archives()
    engines = [f"wasm/{engine}.{suffix}" for engine in ENGINES for suffix in ("js", "wasm")]
    litert = members(packed[LITERT], "dist/index.js", *engines)
    loader = b'"@litertjs/wasm-utils"', b'"../runtime/wasm-loader.js"'
    files = {"lib/litert.js": litert["dist/index.js"].replace(*loader)}
    files[f"lib/{THREADED}.thread.js"] = litert[f"wasm/{THREADED}.js"]  # a classic script
    for engine in ENGINES:
        files[f"lib/{engine}.js"] = litert[f"wasm/{engine}.js"] + _MODULE_END
        files[f"lib/{engine}.packed"] = gzip.compress(litert[f"wasm/{engine}.wasm"], 6, mtime=0)
    licences = f"{LITERT} (Google): Apache-2.0, as below. Changed to load as an ES module.\n\n"
    for package, module in _MODULES.items():
        own = members(packed[package], module, "LICENSE")
        files[f"lib/{package.name}.js"] = own[module]
        licences += f"{package}, unchanged; its source is in its npm package:\n\n"
        licences += f"{own['LICENSE'].decode()}\n\n"
    return files, licences
