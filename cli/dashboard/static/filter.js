// What the user has searched for, chosen and selected. It lives in the URL, so it survives a reload and can be sent on.

import { STATES, holderName } from "./views.js";

export function fromUrl() {
  const query = new URLSearchParams(location.search);
  return {
    text: query.get("q") ?? "",
    resource: query.get("pool"),
    states: new Set(query.getAll("state").filter((state) => Object.hasOwn(STATES, state))),
    selected: query.has("device") ? JSON.stringify(["node", "of", "device"].map((name) => query.get(name) ?? "")) : null,
  };
}

// Only a `step` can be undone with the Back button.
export function toUrl({ text, resource, states, selected }, { step }) {
  const query = new URLSearchParams([["q", text], ["pool", resource]].filter(([, value]) => value));
  for (const state of states) query.append("state", state);
  if (selected) JSON.parse(selected).forEach((value, index) => query.set(["node", "of", "device"][index], value));
  history[step ? "pushState" : "replaceState"](null, "", query.size ? `?${query}` : location.pathname);
}

// Each word of the search must be somewhere in the texts.
export function searcher(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  return (texts) => {
    const all = words.length ? texts().join("\n").toLowerCase() : "";
    return words.every((word) => all.includes(word));
  };
}

export function tileTexts({ state, device }, card) {
  const { vendor, product, device: model } = device.attributes;
  return [
    device.id, device.node, device.pool, device.resource, device.api, device.health, device.reason, device.stale,
    STATES[state].label, card.reason, vendor && `${vendor}:${product ?? model}`,
    ...Object.entries(device.attributes).map(([name, value]) => `${name}=${value}`),
    ...device.paths.flatMap((path) => [path.host, path.container]),
    ...device.holders.flatMap((holder) => [holderName(holder), holder.pod, holder.container, holder.state, holder.reason]),
  ];
}

export const waitingTexts = ({ pods, summary, findings }) => [...pods, summary, ...findings.flatMap(Object.values)];
export const eventTexts = ({ reason, about, message }) => [reason, about, message];
