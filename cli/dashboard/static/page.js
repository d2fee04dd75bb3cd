// Keeps the page in step with the feed. Only what has changed is redrawn, so focus and selected text stay put.

import { follow } from "./feed.js";
import * as filters from "./filter.js";
import * as views from "./views.js";

// The search and the filters cover everything; the document holds only so much.
const NODES_PER_PAGE = 120;
const WAITING_SHOWN = 3;
const NO_POOLS = "There is no DevicePool yet. `devwarden check --node NAME` proposes one for each device of a node: " +
  "apply it, and it appears here.";

const $ = (id) => document.getElementById(id);
const drawn = new Map();
const painted = new WeakMap();
let board = null;
let filter = filters.fromUrl();
let limit = NODES_PER_PAGE;

function receive(latest) {
  board = latest;
  if (!board.pools.some(({ resource }) => resource === filter.resource)) filter.resource = null;
  draw();
}

function paint(id, data, make) {
  const signature = JSON.stringify(data);
  if (painted.get($(id)) !== signature) $(id).replaceChildren(...make());
  painted.set($(id), signature);
}

const note = (tag, text) => [views.element(tag, { class: "muted" }, views.prose(text))];
const byKey = (key) => document.querySelector(`[data-key="${CSS.escape(key)}"]`);

function draw() {
  if (!board) return;
  const focused = document.activeElement.dataset.key;
  const { fresh, staleSince, warnings, pools, refused } = board;
  const matches = filters.searcher(filter.text);
  $("connection").className = fresh ? "live" : "";
  paint("connection", [fresh, staleSince], () => views.connection(board));
  const nodes = board.nodes.size - board.nodes.has("");
  $("totals").textContent = `${views.counted(board.devices, "device")} on ${views.counted(nodes, "node")}`;
  paint("warnings", warnings, () => warnings.map((text) => views.element("li", {}, views.prose(text))));
  paint("pools", [pools, refused, filter.resource], () => {
    const cards = pools.map((pool) => views.poolCard(pool, pool.resource === filter.resource));
    return pools.length || refused.length ? [...cards, ...refused.map(views.refusedCard)] : note("p", NO_POOLS);
  });
  drawWaiting(matches);
  drawEvents(matches);
  drawNodes(matches);
  drawSelection();
  if (focused) byKey(focused)?.focus({ preventScroll: true });
}

function drawWaiting(matches) {
  const found = board.waiting.filter((group) =>
    (!filter.resource || group.resources.includes(filter.resource)) && matches(() => filters.waitingTexts(group)));
  const rest = found.slice(WAITING_SHOWN).reduce((sum, group) => sum + group.pods.length, 0);
  $("waiting").parentElement.hidden = !found.length;
  paint("waiting", [found.slice(0, WAITING_SHOWN), rest], () => [
    ...found.slice(0, WAITING_SHOWN).map(views.waitingItem),
    ...(rest ? note("li", `${views.counted(rest, "more pod")}: search for one by its name.`) : []),
  ]);
}

function drawEvents(matches) {
  const found = board.events?.filter((event) => matches(() => filters.eventTexts(event)));
  const none = !found ? "You may not list events in all namespaces." : filter.text ? "None matches." : "Nothing lately.";
  paint("events", [found, none], () => (found?.length ? found.map(views.eventItem) : note("li", none)));
}

function drawNodes(matches) {
  const tally = {};
  const matching = [];
  for (const name of [...board.nodes.keys()].sort(new Intl.Collator("en", { numeric: true }).compare)) {
    const card = board.nodes.get(name);
    const found = card.tiles.filter((tile) =>
      (!filter.resource || tile.device.resource === filter.resource) && matches(() => filters.tileTexts(tile, card)));
    for (const { state } of found) tally[state] = (tally[state] ?? 0) + 1;
    const tiles = found.filter(({ state }) => !filter.states.size || filter.states.has(state));
    if (tiles.length) matching.push([name, tiles]);
  }
  for (const chip of $("states").children) {
    const { state } = chip.dataset;
    chip.lastChild.textContent = (tally[state] ?? 0).toLocaleString("en");
    chip.setAttribute("aria-pressed", filter.states.has(state));
    chip.hidden = !tally[state] && !filter.states.has(state) && chip !== document.activeElement;
  }
  place(new Map(matching.slice(0, limit)));
  $("more").hidden = matching.length <= limit;
  $("shown").textContent = matching.length > limit ? `${limit} of ${views.counted(matching.length, "node")}` : "";
  if (!matching.length) $("shown").textContent = board.nodes.size ? "No device matches." : "No node has a device.";
}

function place(wanted) {
  for (const [name, { card, view }] of drawn) {
    if (wanted.has(name) && card === board.nodes.get(name)) continue;
    view.remove();
    drawn.delete(name);
  }
  let next = $("nodes").firstChild;
  for (const [name, tiles] of wanted) {
    if (drawn.has(name)) {
      next = next.nextSibling;
    } else {
      const card = board.nodes.get(name);
      drawn.set(name, { card, view: $("nodes").insertBefore(views.nodeCard(name, card, tiles), next) });
    }
  }
}

// The grid is one stop for the Tab key: the selected device, or else the first.
function drawSelection() {
  const { selected } = filter;
  for (const tile of $("nodes").querySelectorAll('[tabindex="0"]')) {
    tile.tabIndex = -1;
    tile.setAttribute("aria-pressed", false);
  }
  const button = selected && byKey(selected);
  button?.setAttribute("aria-pressed", true);
  (button ?? $("nodes").querySelector(".tile"))?.setAttribute("tabindex", 0);

  const [node, , id] = JSON.parse(selected) ?? [];
  const card = board.nodes.get(node);
  const tile = card?.tiles.find(({ device }) => views.keyOf(device) === selected);
  const hint = selected && !tile ? whereabouts(id, node) : "Select a device to see its holders and health.";
  $("device").classList.toggle("selected", Boolean(selected));
  paint("details", [tile, card?.reason, hint], () =>
    tile ? views.details(tile, card) : [views.element("p", { class: "muted" }, hint)]);
}

// An id that is made from a port or an address may be on many nodes, and then says nothing.
function whereabouts(id, node) {
  const found = [...board.nodes].filter(([, card]) => card.tiles.some(({ device }) => device.id === id));
  const elsewhere = found.length === 1 && found[0][0] !== node ? ` ${views.nodeName(found[0][0])} has one with this id.` : "";
  return `${id} has left ${views.nodeName(node)}.${elsewhere}`;
}

function select(key) {
  filter.selected = key;
  filters.toUrl(filter, { step: false });
  if (board) drawSelection();
}

function refilter() {
  limit = NODES_PER_PAGE;
  place(new Map());
  draw();
}

// The nearest tile in the next row of this card, or else of the card that is above or below it on the screen.
function vertical(tile, direction) {
  const own = tile.closest(".node");
  const column = [...$("nodes").children].filter((card) => card.offsetLeft === own.offsetLeft);
  const from = tile.getBoundingClientRect();
  const candidates = [own, column[column.indexOf(own) + direction]]
    .flatMap((card) => [...(card?.querySelectorAll(".tile") ?? [])])
    .map((other) => {
      const { x, y } = other.getBoundingClientRect();
      return { other, rows: (y - from.y) * direction, aside: Math.abs(x - from.x) };
    });
  return candidates.filter(({ rows }) => rows > 0).sort((a, b) => a.rows - b.rows || a.aside - b.aside)[0]?.other;
}

function neighbour(tile, key) {
  const tiles = [...$("nodes").querySelectorAll(".tile")];
  return {
    ArrowLeft: () => tiles[tiles.indexOf(tile) - 1],
    ArrowRight: () => tiles[tiles.indexOf(tile) + 1],
    ArrowUp: () => vertical(tile, -1),
    ArrowDown: () => vertical(tile, 1),
    Home: () => tiles[0],
    End: () => tiles.at(-1),
  }[key]?.();
}

function onButton(id, type, act) {
  $(id).addEventListener(type, (event) => {
    const button = event.target.closest("button");
    if (button) act(button, event);
  });
}

onButton("nodes", "click", (tile) => select(tile.dataset.key));
onButton("nodes", "keydown", (tile, event) => {
  const target = !(event.altKey || event.ctrlKey || event.metaKey) && neighbour(tile, event.key);
  if (!target) return;
  event.preventDefault();
  target.focus();
  select(target.dataset.key);
});
onButton("pools", "click", ({ dataset }) => {
  filter.resource = filter.resource === dataset.key ? null : dataset.key;
  filters.toUrl(filter, { step: true });
  refilter();
});
onButton("states", "click", ({ dataset }) => {
  if (!filter.states.delete(dataset.state)) filter.states.add(dataset.state);
  filters.toUrl(filter, { step: true });
  refilter();
});
onButton("more", "click", () => {
  const firstNew = limit;
  limit += NODES_PER_PAGE;
  draw();
  $("nodes").children[firstNew]?.querySelector(".tile").focus();
});
onButton("close", "click", () => select(null));
$("search").addEventListener("input", ({ target }) => {
  const step = !filter.text;
  filter.text = target.value;
  filters.toUrl(filter, { step });
  refilter();
});
window.addEventListener("popstate", () => {
  filter = filters.fromUrl();
  $("search").value = filter.text;
  refilter();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") select(null);
  if (event.key !== "/" || event.target === $("search")) return;
  event.preventDefault();
  $("search").focus();
});
setInterval(() => {
  for (const time of document.querySelectorAll("time")) time.textContent = views.age(time.dateTime);
}, 1000);

$("states").append(...Object.keys(views.STATES).map(views.stateChip));
$("search").value = filter.text;
follow(receive);
