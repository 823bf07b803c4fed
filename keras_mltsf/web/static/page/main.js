/** Loads the recogniser, and puts the page's parts together. */

import { WorkerRecognizer } from "../runtime/worker-recognizer.js";
import { counted, enable, find, isolated, messageOf, report, say, write } from "./dom.js";
import { Library } from "./library.js";
import { keepOffline, onNewVersion } from "./offline.js";
import { SignList } from "./sign-list.js";
import { Teacher } from "./teacher.js";
import { Viewer } from "./viewer.js";

/** Whether a reload would lose something. */
let isInUse = () => false;

async function start() {
  const accelerator = new URLSearchParams(location.search).get("accelerator") ?? "auto";
  const recognizer = await WorkerRecognizer.load(new URL("../build/", import.meta.url), {
    accelerator: /** @type {import("../runtime/graph.js").Accelerator} */ (accelerator),
    onProgress: (share) => find("#progress").setAttribute("value", String(share)),
  });
  const { vocabulary, teachable, preprocessing, engineFiles } = recognizer.about;
  const viewer = new Viewer(recognizer);
  const library = new Library(recognizer);
  isInUse = () =>
    viewer.isRunning || !viewer.transcript.isEmpty || Boolean(viewer.recorder || library.unsaved);
  find("#model").hidden = !vocabulary.length;
  find("#unteachable").hidden = teachable;
  write("#known-count", counted(vocabulary.length, "sign"));
  find("#known").replaceChildren(...vocabulary.map(isolated));

  /** Before there is any sign, teaching comes first. */
  function invite() {
    const knowsSigns = vocabulary.length || library.examples.length;
    viewer.invitation = knowsSigns
      ? "Start the camera, or choose a video."
      : "No signs yet. Teach one: name it, then press Record.";
    if (!viewer.isRunning && !viewer.recorder) viewer.restore();
  }

  if (teachable) {
    const list = new SignList(library);
    library.onChange = () => {
      list.update();
      invite();
    };
    await library.refresh().catch(report);
    list.update();
    new Teacher(viewer, library, preprocessing.fps);
    document.addEventListener("visibilitychange", () => {
      if (!document.hidden) library.refresh().catch(report);
    });
  }
  invite();
  enable("#sources", true);
  await keepOffline(engineFiles);
}

find("#dismiss").onclick = () => say("");
onNewVersion(() =>
  isInUse() ? say("This page has a new version. Reload to use it.", true) : location.reload(),
);
start().catch((error) => {
  find("#progress").hidden = true;
  find("#idle").setAttribute("role", "alert");
  write("#idle", `${messageOf(error)} Any signs that you have taught are still stored.`);
});
