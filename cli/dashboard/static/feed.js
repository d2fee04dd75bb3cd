// Follows the server's feed. A browser opens only six connections to one server, so one tab holds the feed and passes
// it on to the others. When that tab closes, the next takes over.

const tabs = new BroadcastChannel("feed");
const now = () => new Date().toISOString();
let board = null;

// `nodes` becomes a Map, in which a card stays the same object until it changes.
function applied({ type, data }) {
  if (type === "error") return board && { ...board, fresh: false, staleSince: board.staleSince || now() };
  if (type === "update" && !board) return null;
  const nodes = new Map(type === "update" ? board.nodes : []);
  for (const [name, card] of Object.entries(data.nodes)) {
    if (card) nodes.set(name, card);
    else nodes.delete(name);
  }
  return { ...data, nodes, staleSince: data.fresh ? "" : data.staleSince || board?.staleSince || now() };
}

export function follow(onBoard) {
  let leading = false;

  function receive(message) {
    board = applied(message);
    if (board) onBoard(board);
  }

  function lead() {
    leading = true;
    const feed = new EventSource("feed");
    for (const type of ["board", "update", "error"]) {
      feed.addEventListener(type, ({ data }) => {
        const message = { type, data: data && JSON.parse(data) };
        tabs.postMessage(message);
        receive(message);
      });
    }
    return new Promise(() => {});
  }

  tabs.addEventListener("message", ({ data: message }) => {
    if (message.type !== "opened") receive(message);
    else if (leading && board) {
      tabs.postMessage({ type: "board", data: { ...board, nodes: Object.fromEntries(board.nodes) } });
    }
  });
  tabs.postMessage({ type: "opened" });
  navigator.locks.request("feed", lead);
}
