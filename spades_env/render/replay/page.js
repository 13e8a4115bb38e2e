const game = JSON.parse(byId("game").textContent);
const seats = game.names.map((_, seat) => seat);
const lastHand = game.hands.length - 1;
const lastStep = (hand) => game.hands[hand].frames.length - 1;
// `viewer` is a seat, or null with all hands open.
const at = { hand: game.firstHand, step: game.firstStep, viewer: game.firstSeat };
const sees = (seat) => at.viewer === null || at.viewer === seat;

function drawCards(frame) {
  const choosing = frame.turn !== null && words(frame.cards[frame.turn]).includes(frame.legal[0]);
  let marked = false;
  const drawCard = (name, seat) => {
    const element = card(frame, name);
    if (choosing && seat === frame.turn) {
      element.classList.toggle("barred", !frame.legal.includes(name));
      if (name === frame.taken && !marked) marked = element.classList.toggle("taken");
    }
    return element;
  };
  const isOpen = (seat) => at.viewer === null || (at.viewer === seat && !frame.unseen?.includes(seat));
  drawTable(game, frame, at.viewer, isOpen, drawCard);
}

function drawMoves(frame) {
  const panel = byId("moves");
  byId("deciding").textContent = frame.turn === null ? "Moves" : `Seat ${frame.turn}'s moves`;
  if (frame.turn === null) return panel.replaceChildren(make("p", "note", "No moves are left in this hand."));
  if (!sees(frame.turn)) return panel.replaceChildren(make("p", "note", `Hidden from seat ${at.viewer}.`));
  const rows = frame.legal.map((name) => ({ name, value: frame.values?.[name], best: agrees(frame, name), taken: name === frame.taken }));
  const valued = rows.some((row) => row.value !== undefined);
  const source = valued ? `Values by ${game.agent}, in ${game.unit}; higher is better.` : `Green: the choice of ${game.agent}.`;
  panel.replaceChildren(...drawValues(rows), make("p", "note", `Gold: the move made. ${frame.best ? source : ""}`));
}

// One grid for each suit, with a column for each unseen card and a row for each other seat.
function drawBeliefs(frame) {
  const show = (...parts) => byId("beliefs").replaceChildren(...parts);
  if (at.viewer === null) return show(make("p", "note", "Choose a seat's view to see what it can infer."));
  const bytes = Uint8Array.from(atob(frame.beliefs?.[at.viewer] ?? ""), (letter) => letter.charCodeAt(0));
  const percents = new Map();
  for (let start = 0; start < bytes.length; start += seats.length + 1) percents.set(bytes[start], bytes.subarray(start + 1));
  if (!percents.size) return show(make("p", "note", "The other seats hold no cards."));
  const others = seats.slice(1).map((steps) => (at.viewer + steps) % seats.length);
  const cell = (percent) =>
    styled(make("td", percent >= 100 && "certain", percent || "·"), { "--share": Math.min(percent / 100, 1) });
  const grids = game.deck.map(([suit, all]) => {
    const unseen = all.filter(([number]) => percents.has(number));
    return unseen.length ? make(
      "table", "",
      make("tr", "", make("th", ["suit", red(suit)], suit), ...unseen.map(([, rank]) => make("th", ["rank", red(suit)], rank))),
      ...others.map((seat) => make("tr", "", inTeam(game, "th", seat, seat), ...unseen.map(([number]) => cell(percents.get(number)[seat]))))) : "";
  });
  show(...grids, make("p", "note", `The chance in percent that each seat (row) holds a card, judged from seat ${at.viewer}'s view. A dot means that it can't.`));
}

// A seat's view has only the results that it has lived through.
function drawScores() {
  const isPast = (index) => index < at.hand || (index === at.hand && at.step === lastStep(index));
  const shown = at.viewer === null ? game.hands : game.hands.slice(0, at.hand + 1);
  const lines = shown.map((hand, index) => ((at.viewer === null || isPast(index)) && hand.sheet) || { hand: hand.frames[0].hand });
  drawSheet(game, lines).forEach((element, index) => {
    element.classList.toggle("current", index === at.hand);
    element.onclick = () => go({ hand: index, step: 0 });
  });
}

let sheetDrawn;
function go({ notice, ...change }) {
  Object.assign(at, change);
  const hand = game.hands[at.hand], frame = hand.frames[at.step], ended = at.step === lastStep(at.hand);
  drawCards(frame);
  drawMoves(frame);
  if (game.deck) drawBeliefs(frame);
  drawTricks(game, hand.tricks.slice(0, frame.tricksDone));
  if (sheetDrawn !== (sheetDrawn = `${at.hand} ${at.viewer} ${ended}`)) drawScores();
  byId("caption").textContent = notice ?? `${outcome(game, frame, at.viewer) ?? frame.caption} ${ended && at.hand === lastHand ? byId("ending").textContent : ""}`;
  byId("ending").hidden = at.viewer !== null;
  byId("place").textContent = `Hand ${frame.hand}, step ${at.step} of ${lastStep(at.hand)}`;
  Object.assign(byId("step"), { max: lastStep(at.hand), value: at.step });
  byId("viewer").value = at.viewer ?? "a";
  writing ??= setTimeout(writeAddress, 400);
}

// Whether the agent finds an action as good as any, to the digits that are shown.
function agrees(frame, name) {
  if (frame.values?.[name] === undefined) return frame.best?.includes(name);
  const values = Object.values(frame.values);
  return Number((Math.max(...values) - frame.values[name]).toFixed(decimalsFor(values))) === 0;
}

function nextDisagreement() {
  for (let hand = at.hand; hand <= lastHand; hand++) {
    const step = game.hands[hand].frames.findIndex((frame, index) =>
      (hand > at.hand || index > at.step) && sees(frame.turn) && frame.taken && frame.best && !agrees(frame, frame.taken));
    if (step >= 0) return { hand, step };
  }
  return { notice: game.agent === null ? "This page has no agent to disagree. Make it with --agent." : "There are no more disagreements." };
}

// The address names the position, so that it can be bookmarked or sent. Browsers ignore a page that changes it
// too often, so while a key is held it is written only now and then.
let writing = null;
function writeAddress() {
  clearTimeout(writing);
  writing = null;
  const address = `#hand=${at.hand + 1}&step=${at.step}${at.viewer === null ? "" : `&seat=${at.viewer}`}`;
  try {
    if (address !== location.hash) history.replaceState(null, "", address);
  } catch {}  // in a notebook's frame, the page has no address of its own
}

function fromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const within = (name, low, high) => Math.min(Math.max(parseInt(given.get(name)) || low, low), high);
  const viewer = given.has("seat") ? within("seat", 0, seats.length - 1) : null;
  if (!given.has("hand") && !given.has("step")) return given.has("seat") ? { viewer } : {};
  const hand = given.has("hand") ? within("hand", 1, lastHand + 1) - 1 : at.hand;
  return { hand, step: within("step", 0, lastStep(hand)), viewer };
}

const keys = {
  ArrowRight: () => (at.step < lastStep(at.hand) ? { step: at.step + 1 } : keys.ArrowDown()),
  ArrowLeft: () => (at.step ? { step: at.step - 1 } : at.hand ? { hand: at.hand - 1, step: lastStep(at.hand - 1) } : {}),
  ArrowDown: () => (at.hand < lastHand ? { hand: at.hand + 1, step: 0 } : keys.End()),
  ArrowUp: () => ({ hand: at.step ? at.hand : Math.max(at.hand - 1, 0), step: 0 }),
  Home: () => ({ hand: 0, step: 0 }),
  End: () => ({ hand: lastHand, step: lastStep(lastHand) }),
  a: () => ({ viewer: null }),
  d: nextDisagreement,
  ...Object.fromEntries(seats.map((seat) => [seat, () => ({ viewer: seat })])),
};

document.onkeydown = (event) => {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  if (!Object.hasOwn(keys, key) || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target === byId("viewer") && ["ArrowUp", "ArrowDown"].includes(key)) return;  // the menu's own keys
  event.preventDefault();
  go(keys[key]());
};
for (const kind of ["keyup", "click", "change"]) document.addEventListener(kind, writeAddress);
for (const button of document.querySelectorAll("button")) button.onclick = () => go(keys[button.dataset.key]());
byId("step").oninput = (event) => go({ step: Number(event.target.value) });
byId("viewer").append(new Option("All hands open", "a"), ...seats.map((seat) => new Option(`Seat ${seat}'s view`, seat)));
byId("viewer").onchange = (event) => (go(keys[event.target.value]()), event.target.blur());  // or the next arrow would pick another
window.onhashchange = () => (go(fromAddress()), writeAddress());
window.onhashchange();
