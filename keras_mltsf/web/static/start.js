// A classic script in older syntax, so that a browser that cannot run the page can still say why.
(() => {
  /** @param {string} reason */
  function refuse(reason) {
    const idle = /** @type {HTMLElement} */ (document.getElementById("idle"));
    idle.setAttribute("role", "alert");
    idle.textContent = reason;
    for (const bar of document.getElementsByTagName("progress")) bar.hidden = true;
  }

  // A module whose one function returns a vector, which only WebAssembly with SIMD accepts.
  const simd = "\0asm\x01\0\0\0\x01\x05\x01\x60\0\x01\x7b";
  const needs = [
    "WebAssembly",
    "Worker",
    "OffscreenCanvas",
    "DecompressionStream",
    "createImageBitmap",
  ];
  const isRecent =
    needs.every((name) => Reflect.get(window, name)) &&
    WebAssembly.validate(Uint8Array.from(simd, (letter) => letter.charCodeAt(0)));

  if (location.protocol === "file:") {
    refuse(
      "This page cannot run from a file. Put its folder on a web server, or run mltsf web --serve.",
    );
  } else if (!window.isSecureContext) {
    refuse(
      "This page needs HTTPS, as browsers keep the camera from other pages. Open it at an https:// address.",
    );
  } else if (!isRecent) {
    refuse(
      "This browser is too old. The page needs Chrome or Edge 111, Firefox 121, Safari 16.4, or later.",
    );
  } else {
    const script = document.createElement("script");
    script.type = "module";
    script.src = "page/main.js";
    script.onerror = () =>
      refuse("Some files of this page could not be loaded. Check the connection, then reload.");
    document.head.appendChild(script);
  }
})();
