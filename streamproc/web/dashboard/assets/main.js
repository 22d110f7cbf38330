// Shows the view that the address names, and keeps it fresh.
//
// A view has an `element`, `load(route)`, `show(population, loaded)`, `title(route)` and
// `subtitle(population, loaded)`; it may have `hasPeriod`, the `tab` it is under, and a longer `pause(population)`.

import { Refusal, forgetToken, get, hasToken } from "./api.js";
import { el, fill } from "./dom.js";
import { times } from "./format.js";
import { gateView } from "./gate.js";
import { choice } from "./parts.js";
import { populationView } from "./population.js";
import { PERIODS, adjust, link, route } from "./route.js";
import { admit, askForToken, isAsking, startSignIn } from "./sign-in.js";
import { startTheme } from "./theme.js";
import { userView } from "./user.js";
import { usersView } from "./users.js";

const REFRESH_MS = 2000;
const STATES = { live: "Live", paused: "Paused", lost: "Offline", out: "Signed out" };

const find = (selector) => document.querySelector(selector);
const content = find("#content");
const views = new Map([
  ["population", populationView()],
  ["gate", gateView(refresh)],
  ["users", usersView(refresh)],
  ["user", userView()],
]);
const tasks = choice("Task", { next_cell: "Next cell", next_place: "Next place" }, (task) =>
  adjust({ task }),
);
const periods = choice(
  "Period",
  Object.fromEntries(Object.keys(PERIODS).map((name) => [name, name])),
  (period) => adjust({ period }),
);

let timer, shownAt, shownView;
let [isPaused, isLoading, isOwed] = [false, false, false];

/** Load and show the view now. Calls that come meanwhile make one more round, and void this one. */
async function refresh() {
  clearTimeout(timer);
  isOwed = isLoading;
  if (isLoading) return;
  isLoading = true;
  const [wanted, wasAsking] = [route(), isAsking()];
  const view = views.get(wanted.view) ?? views.get("population");
  let pause = REFRESH_MS;
  try {
    const [population, loaded] = await Promise.all([
      get("population", { task: wanted.task }),
      view.load(wanted),
    ]);
    if (!isOwed && isAsking() === wasAsking) show(view, wanted, population, loaded);
    pause = Math.max(pause, view.pause?.(population) ?? 0);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    if (!isOwed) showRefusal(error, wanted);
  } finally {
    isLoading = false;
    if (isOwed) refresh();
    else timer = setTimeout(resume, pause);
  }
}

function resume() {
  const isWanted = !isPaused || document.body.dataset.state === "lost";
  if (isWanted && !document.hidden && !isAsking()) refresh();
}

function show(view, wanted, population, loaded) {
  const isNew = shownView && (view !== shownView || isAsking());
  admit();
  content.hidden = false;
  if (view !== shownView) find("#view").replaceChildren(view.element);
  fill(find("#content h1"), view.title(wanted));
  fill(find("#subtitle"), view.subtitle(population, loaded));
  tasks.show(population.task, population.settings.tasks);
  periods.show(wanted.period);
  periods.element.hidden = !view.hasPeriod;
  view.show(population, loaded);
  showAlerts(population.workers.filter((worker) => worker.status !== "ready").map(workerAlert));
  showState(isPaused ? "paused" : "live");
  if (isNew) {
    find("#content h1").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  [shownView, shownAt] = [view, Date.now() / 1000];
}

function workerAlert({ url, status, cause }) {
  if (status === "missing")
    return ["Worker missing.", `${url} does not answer, so these figures leave out its users.`];
  return ["Worker not ready.", `${url} says: ${cause}. These figures may be incomplete.`];
}

function showRefusal({ status, message }, wanted) {
  if (status === 401 || (status === 403 && hasToken())) {
    askForToken(
      hasToken() ? (status === 401 ? "That token is not known here." : "That token may not read.") : "",
    );
    forgetToken();
    showAlerts([]);
    return showState("out");
  }
  // A bookmark may name a task that the service no longer measures.
  if (status === 400 && wanted.task) return adjust({ task: null });
  const age = shownAt ? ` The figures below are from ${times(["minute", "second"])(shownAt)}.` : "";
  const fault = status ? ["The service cannot answer.", `It says: ${message}.`] : ["Lost the service.", ""];
  showAlerts([[fault[0], `${fault[1]} Trying again.${age}`]]);
  showState("lost");
}

function showAlerts(alerts) {
  fill(
    find("#alerts"),
    alerts.map(([title, text]) => el("p", {}, el("b", {}, title), " ", text)),
  );
}

function showState(state) {
  document.body.dataset.state = state;
  fill(find("#status"), STATES[state]);
}

function showTabs() {
  const name = views.has(route().view) ? route().view : "population";
  for (const tab of document.querySelectorAll("nav a")) {
    tab.href = link(tab.dataset.view);
    tab.ariaCurrent = tab.dataset.view === (views.get(name).tab ?? name) ? "page" : null;
    // The title goes into the browser's history, so it names no user.
    if (tab.ariaCurrent) document.title = `${tab.textContent} · streamproc`;
  }
}

find("#choices").append(tasks.element, periods.element);
find("#skip").addEventListener("click", () => find("main").focus());
find("#pause").addEventListener("click", ({ target }) => {
  isPaused = !isPaused;
  target.textContent = isPaused ? "Resume" : "Pause";
  if (isPaused && document.body.dataset.state === "live") showState("paused");
  resume();
});
addEventListener("hashchange", () => {
  showTabs();
  refresh();
});
document.addEventListener("visibilitychange", resume);
startTheme(find("#theme"));
startSignIn(refresh);
showTabs();
refresh();
