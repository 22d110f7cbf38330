// Finding users: by id, by predictability, or by a change of routine.

import { get } from "./api.js";
import { el, fill } from "./dom.js";
import { counted, fixed2, fixed3, whole, wholePercent } from "./format.js";
import { badge, choice, gateBadge, meter, nothing, quoted, table } from "./parts.js";
import { adjust, link, route } from "./route.js";

const PAGE = 25;
const TYPING_MS = 200;
const ORDERS = {
  most_predictable: "Most predictable",
  least_predictable: "Least predictable",
  changed: "Routine changed",
};
const RULES = {
  most_predictable: "By the limit on accuracy, highest first. Users who are warming up come last.",
  least_predictable: "By the limit on accuracy, lowest first. Users who are warming up come last.",
  changed:
    "Users who spent at least half of their last three days at places that their window did not hold before, " +
    "if that is also twice their usual novelty. The greatest change comes first.",
};
const COLUMNS = {
  User: ".id",
  Π_max: ".number",
  "": ".wide.optional",
  Entropy: ".number.optional",
  "Routine gap": ".number.optional",
  "Recent accuracy": ".number.optional",
  Gate: "",
  "Routine change": ".optional",
};

const orderOf = ({ order }) => (Object.hasOwn(ORDERS, order) ? order : "most_predictable");

function row(user) {
  return [
    el("a", { href: link("user", { id: user.user }) }, quoted(user.user)),
    fixed3(user.pi_max),
    meter(user.pi_max),
    fixed2(user.entropy),
    fixed2(user.routine_gap),
    wholePercent(user.hit_rate),
    gateBadge(user.gate),
    user.changed === null ? "–" : badge("violet", "↷", `${wholePercent(user.changed)} at new places`),
  ];
}

function absence({ search, order }) {
  if (search)
    return nothing(["No user’s id holds “", quoted(search), order === "changed" ? "” among these" : "”"]);
  return nothing(order === "changed" ? "No one’s routine has just changed" : "No users yet");
}

export function usersView(refresh) {
  /** The cursor of each page after the first, up to the one on show. */
  let cursors = [];
  let listed, next, typing;
  const search = el("input", {
    type: "search",
    placeholder: "Search by id",
    "aria-label": "Search by id",
    maxlength: 1024,
    autocomplete: "off",
    spellcheck: "false",
    oninput: () => {
      clearTimeout(typing);
      typing = setTimeout(submit, TYPING_MS);
    },
  });
  const submit = () => {
    typing = null;
    if (route().view === "users") adjust({ search: search.value.trim() });
  };
  const orders = choice("Order", ORDERS, (order) => adjust({ order }));
  // A disabled button would drop the keyboard's focus.
  const pager = (label, turn) => {
    const onclick = ({ target }) => {
      if (target.ariaDisabled === "true") return;
      turn();
      forward.ariaDisabled = "true";
      refresh();
    };
    return el("button", { type: "button", onclick }, label);
  };
  const [back, forward] = [pager("Previous", () => cursors.pop()), pager("Next", () => cursors.push(next))];
  const [rule, rows, position] = [el("p.rule"), el("div"), el("span", { role: "status" })];
  const element = el(
    "section.panel.finder",
    {},
    el("div.tools", { role: "search" }, search, orders.element),
    rule,
    rows,
    el("footer", {}, position, back, forward),
  );

  function load(wanted) {
    const query = { task: wanted.task, order: orderOf(wanted), search: wanted.search };
    if (listed !== JSON.stringify(query)) [listed, cursors] = [JSON.stringify(query), []];
    if (!typing && search.value.trim() !== (wanted.search ?? "")) search.value = wanted.search ?? "";
    orders.show(query.order);
    return get("population/users", { ...query, after: cursors.at(-1), limit: PAGE });
  }

  function show(_, page) {
    const first = cursors.length * PAGE;
    next = page.next;
    fill(rule, RULES[orderOf(route())]);
    fill(
      rows,
      page.users.length ? table(COLUMNS, page.users.map(row)) : first ? nothing("No more") : absence(route()),
    );
    fill(
      position,
      page.users.length > 0 &&
        `${whole(first + 1)}–${whole(first + page.users.length)} of ${whole(page.total)}`,
    );
    back.ariaDisabled = String(!cursors.length);
    forward.ariaDisabled = String(!next);
  }

  return {
    element,
    title: () => "Users",
    subtitle: ({ users }) => `${counted(users, "user")}, as last published`,
    // The service reads every user for a list, and every id for a search.
    pause: ({ users }) => users / (route().search ? 50 : 250),
    load,
    show,
  };
}
