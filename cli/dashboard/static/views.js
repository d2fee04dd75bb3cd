// From data to elements. Strings become text nodes and attribute values, never markup.

export const STATES = {
  free: { mark: "○", label: "Free" },
  shared: { mark: "◐", label: "Partly used" },
  used: { mark: "●", label: "Used" },
  withheld: { mark: "◇", label: "Used by another pool" },
  unavailable: { mark: "–", label: "Unavailable" },
  quarantined: { mark: "‖", label: "Quarantined" },
  unhealthy: { mark: "!", label: "Unhealthy" },
  missing: { mark: "✕", label: "Missing" },
};

export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(2).filter(Boolean).map((child) => (child instanceof Node ? child : visible(child))));
  return made;
}

// Control and direction characters would let a name pass for another.
const visible = (text) => text.replace(/[\p{Cc}\p{Cf}]/gu, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);

const number = (value) => value.toLocaleString("en");
export const counted = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
export const keyOf = (device) => JSON.stringify([device.node, device.resource, device.id]);
export const holderName = (holder) => `${holder.namespace}/${holder.virtualMachine || holder.pod || holder.claim}`;
export const nodeName = (name) => name || "Several nodes";

// Our messages mark commands with backticks.
export const prose = (text) => text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));

export function age(since) {
  const seconds = Math.max(0, (Date.now() - Date.parse(since)) / 1000);
  const units = [["d", 86400], ["h", 3600], ["m", 60]];
  const [unit, size] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / size)}${unit}`;
}

const time = (since) => since && element("time", { datetime: since, title: since }, age(since));
const mark = (state) => element("span", { class: `tile ${state}`, "aria-hidden": true }, STATES[state].mark);
const muted = (...children) => element("small", { class: "muted" }, ...children);
const notice = (text) => element("small", { class: "notice" }, prose(text));

export function connection({ fresh, staleSince }) {
  return fresh ? ["Live"] : [`Out of date since ${new Date(staleSince).toLocaleTimeString()}: reconnecting`];
}

export function stateChip(state) {
  return element("button", { class: "chip", "data-state": state }, mark(state), STATES[state].label, element("b", {}));
}

export function poolCard(pool, chosen) {
  // A dead device that is held counts as used, so the parts add up to the total.
  const rest = Math.max(0, pool.total - pool.used - pool.withheld - pool.free);
  const unhealthy = Math.min(rest, pool.total - pool.healthy);
  const parts = Object.entries({ used: pool.used, withheld: pool.withheld, free: pool.free, unavailable: rest - unhealthy, unhealthy });
  const segments = parts.filter(([, shares]) => shares).map(([state, shares]) => {
    const segment = element("span", { class: state, title: `${number(shares)} ${state}` });
    segment.style.flexGrow = shares;
    return segment;
  });
  const extras = [
    pool.total === pool.devices ? "" : `shares of ${counted(pool.devices, "device")}`,
    pool.creatable && `${number(pool.creatable)} creatable`,
    pool.withheld && `${number(pool.withheld)} used by another pool`,
    pool.api === "DRA" && "DRA",
    pool.external && (pool.api === "DRA" ? "another driver" : "external"),
  ];
  return element(
    "button",
    { class: "pool card", "data-key": pool.resource, "aria-pressed": chosen },
    element("span", { class: "row" },
      element("b", { class: "clip" }, pool.pool),
      element("span", { class: "figure" }, element("b", {}, number(pool.free)), " free")),
    element("code", { class: "clip muted" }, pool.resource),
    element("span", { class: "bar", "aria-hidden": true }, segments),
    element("small", {}, `${number(pool.used)} used · ${number(pool.healthy)} healthy · ${number(pool.total)} total`),
    muted(extras.filter(Boolean).join(" · ")),
    pool.waiting && notice(`pending pods ask for ${number(pool.waiting)}`),
    pool.notices.map(notice),
  );
}

export function refusedCard({ pool, reason }) {
  return element("div", { class: "pool card refused" },
    element("span", { class: "row" }, element("b", { class: "clip" }, pool), element("small", {}, "not in force")),
    notice(reason));
}

export function waitingItem({ pods, since, summary, findings }) {
  const others = pods.length > 1 && ` (and ${counted(pods.length - 1, "more pod")} of its owner)`;
  return element("li", {},
    element("p", { class: "row" }, element("span", {}, element("b", {}, pods[0]), others, " ", prose(summary)), muted(time(since))),
    findings.map(({ nodes, problem, advice }) =>
      element("p", { class: "finding" }, nodes && `${nodes}: `, prose(problem), advice && muted(" → ", prose(advice)))));
}

export function nodeCard(name, card, tiles) {
  const pools = [...Map.groupBy(tiles, (tile) => tile.device.resource)].flatMap(([resource, group]) => [
    element("p", { class: "row muted" },
      element("small", { class: "clip" }, group[0].device.pool),
      element("small", {}, `${number(card.free[resource])} free`)),
    element("div", { class: "tiles" }, group.map(tileButton)),
  ]);
  return element("article", { class: "node card" },
    element("h3", { class: "clip", title: name }, nodeName(name)),
    card.reason && notice(card.reason),
    pools);
}

function tileButton({ state, device }) {
  const label = `${device.id} on ${nodeName(device.node)}: ${STATES[state].label}`;
  const attributes = { class: `tile ${state}`, "data-key": keyOf(device), "aria-label": label, title: label };
  return element("button", { ...attributes, tabindex: -1, "aria-pressed": false }, STATES[state].mark);
}

export function details({ state, device }, card) {
  const facts = [
    ["Node", nodeName(device.node)],
    [device.external && device.api === "DRA" ? "Driver" : "Resource", device.resource],
    ["API", device.api],
    ["Shares", `${number(device.used)} of ${number(device.shares)} used`],
    ...(device.numaNode === null ? [] : [["NUMA node", String(device.numaNode)]]),
    ...Object.entries(device.attributes),
  ];
  const notices = [device.reason, device.stale && `This may be out of date: ${device.stale}`];
  if (state === "unavailable" && !device.stale) notices.push(card.reason);
  return [
    element("h3", {}, device.id),
    element("p", { class: "state" }, mark(state), element("b", {}, STATES[state].label),
      device.since && muted(state === device.health.toLowerCase() ? "for " : "healthy for ", time(device.since))),
    ...notices.filter(Boolean).map((text) => element("p", { class: "notice" }, prose(text))),
    element("dl", {}, facts.flatMap(([name, value]) => [element("dt", {}, name), element("dd", {}, value)])),
    ...titled("Holders", device.holders.map((holder) => holderItem(holder, device))),
    ...titled("Files", device.paths.map(pathItem)),
  ];
}

const titled = (title, items) =>
  items.length ? [element("div", {}, element("h4", {}, title), element("ul", {}, items))] : [];

function holderItem(holder, device) {
  const notes = [holder.virtualMachine ? `VM, in pod ${holder.pod}` : holder.container && `container ${holder.container}`,
    holder.claim && `claim ${holder.claim}`, counted(holder.shares, "share"), holder.unprepared && "not prepared yet"];
  const risk = device.health === "Healthy" ? "its container has yet to start again with the new files" : "the grace period is running";
  const trouble = { AtRisk: `At risk: ${risk}`, Lost: `Lost: ${holder.reason}` }[holder.state];
  return element("li", {}, holderName(holder), muted(notes.filter(Boolean).join(" · ")),
    holder.repaired && muted("repaired ", time(holder.repaired), " ago"),
    trouble && element("small", { class: "notice" }, trouble));
}

function pathItem(path) {
  const notes = [path.container !== path.host && `as ${path.container}`, path.mode && `mode ${path.mode}`,
    path.owner && `owner ${path.owner}`];
  return element("li", {}, element("code", {}, path.host), muted(notes.filter(Boolean).join(" · ")));
}

export function eventItem(event) {
  return element("li", { class: event.warning ? "warning" : "" },
    element("p", { class: "row" }, element("b", {}, event.reason), muted(time(event.time))),
    element("p", { class: "muted" }, event.about),
    element("p", {}, prose(event.message)));
}
