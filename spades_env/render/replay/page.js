"use strict";
const byId = (id) => document.getElementById(id);
const game = JSON.parse(byId("game").textContent);
const seats = game.names.map((_, seat) => seat);
const lastHand = game.hands.length - 1;
const lastStep = (hand) => game.hands[hand].frames.length - 1;
// `viewer` is a seat, or null with all hands open.
const at = { hand: game.firstHand, step: 0, viewer: game.firstSeat };

// Strings become text nodes, so no name is ever read as markup.
function make(tag, classes, ...children) {
  const element = document.createElement(tag);
  element.className = [classes].flat().filter(Boolean).join(" ");
  element.append(...children);
  return element;
}

function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

const inTeam = (tag, seat, text) =>
  styled(make(tag, "team", text), { "--team": game.colours[seat % game.teams.length] });
const red = (action) => /[♥♦]|BJ/.test(game.actions[action]) && "red";
const sees = (seat) => at.viewer === null || at.viewer === seat;
const cardBack = () => make("div", "card back");
const dealerChip = () => Object.assign(make("abbr", "", "D"), { title: "Dealer" });

function card(number, ...classes) {
  const name = game.actions[number], high = game.highTrumps.includes(number) && "high";
  const [rank, suit] = /[♣♦♥♠]/.test(name) ? [name.slice(0, -1), name.slice(-1)] : [name, "★"];
  const element = make("div", ["card", red(number), high, suit === "★" && "joker", ...classes], make("b", "", `${rank}\n${suit}`), make("i", "", suit));
  element.title = name;
  return element;
}

function placed(element, seat) {
  const [column, row] = game.places[(seat - (at.viewer ?? 0) + seats.length) % seats.length];
  return styled(element, { "--x": column - 1, "--y": row - 1, "--reach": row === 1 && seats.length > 4 ? 8 : 4 });
}

function drawSeat(hand, frame, seat) {
  const open = at.viewer === null || (at.viewer === seat && !frame.unseen?.includes(seat));
  const held = frame.cards[seat];
  const choosing = seat === frame.turn && held.includes(frame.legal[0]);
  const cards = held.map((number, index) => {
    const taken = choosing && index === held.indexOf(frame.taken);
    return open ? card(number, choosing && !frame.legal.includes(number) && "barred", taken && "taken") : cardBack();
  });
  const name = Object.assign(make("span", "name", game.names[seat]), { title: game.names[seat] });
  const plate = make(
    "div", "plate",
    make("div", "", inTeam("b", seat, `Seat ${seat}`), seat === hand.dealer ? dealerChip() : "", make("span", "", frame.progress[seat])),
    make("div", "", name, make("span", "tally", ...frame.tally[seat].map((mark) => make("i", `mark ${mark}`)))),
  );
  const fan = make("div", "fan", ...cards.map((each) => make("span", "", each)));
  return Object.assign(placed(make("div", ["seat", seat === frame.turn && "turn"], fan, plate), seat), { id: `seat-${seat}` });
}

function drawTable(hand, frame) {
  const middle = seats
    .filter((seat) => frame.played[seat] !== null)
    .map((seat) => placed(make("div", "trick", card(frame.played[seat], seat === frame.trickWinner && "won")), seat));
  if (frame.offered !== null) {
    const top = sees(frame.turn) ? card(frame.offered) : cardBack();
    middle.push(styled(make("div", "trick", top), { "--x": 0, "--y": 0, "--reach": 0 }));
  }
  byId("table").replaceChildren(...seats.map((seat) => drawSeat(hand, frame, seat)), ...middle);
}

function drawMoves(frame) {
  const panel = byId("moves");
  byId("deciding").textContent = frame.turn === null ? "Moves" : `Seat ${frame.turn}'s moves`;
  if (frame.turn === null) return panel.replaceChildren(make("p", "note", "No moves are left in this hand."));
  if (!sees(frame.turn)) return panel.replaceChildren(make("p", "note", `Hidden from seat ${at.viewer}.`));
  const values = Object.values(frame.values ?? {});
  const low = Math.min(...values), high = Math.max(...values);
  const decimals = Math.max(-low, high) < 1 ? 3 : 1;
  const rows = frame.legal.map((action) => {
    const value = frame.values?.[action];
    const width = value === undefined ? 0 : 6 + 94 * (high > low ? (value - low) / (high - low) : 1);
    return make(
      "div", ["move", action === frame.taken && "taken", frame.best?.includes(action) && "best"],
      make("span", red(action), game.actions[action]),
      styled(make("span", "bar"), { width: `${width}%` }),
      make("span", "value", value?.toFixed(decimals) ?? (frame.best?.includes(action) ? "choice" : "")),
    );
  });
  const source = values.length ? `Values by ${game.agent}; higher is better.` : `Green: the choice of ${game.agent}.`;
  panel.replaceChildren(...rows, make("p", "note", `Gold: the move made. ${game.agent === null ? "" : source}`));
}

function drawTricks(hand, frame) {
  const rows = hand.tricks.slice(0, frame.tricksDone).map(([plays, winner], index) => {
    const cards = new Map(plays);
    const cell = (seat) =>
      make("td", [red(cards.get(seat)), seat === winner && "won", seat === plays[0][0] && "led"], game.actions[cards.get(seat)]);
    return make("tr", "", make("th", "", index + 1), ...seats.map(cell));
  });
  byId("tricks").replaceChildren(make("tr", "", make("th", "", "Seat"), ...seats.map((seat) => inTeam("th", seat, seat))), ...rows);
}

function drawSheet() {
  const columns = ["bids", "tricks", "points", "score", "bags"];
  const cell = (tag, column, text) => make(tag, [column, column === columns[0] && "first"], text);
  const teams = game.teams.map((name, team) => Object.assign(inTeam("th", team, name), { colSpan: columns.length }));
  const headings = game.teams.flatMap(() => columns.map((column) => cell("th", column, column)));
  const rows = game.hands.map((hand, index) => {
    const cells = game.teams.flatMap((_, team) =>
      columns.map((column) => Object.assign(cell("td", column, hand.sheet?.[team][column] ?? ""), { title: hand.sheet?.[team].parts ?? "" })));
    return Object.assign(make("tr", "", make("th", "", hand.number), ...cells), { onclick: () => go({ hand: index, step: 0 }) });
  });
  byId("sheet").append(
    make("thead", "", make("tr", "", make("th", ""), ...teams), make("tr", "", make("th", "", "hand"), ...headings)),
    make("tbody", "", ...rows),
  );
}

function go(change) {
  Object.assign(at, change);
  const hand = game.hands[at.hand], frame = hand.frames[at.step];
  drawTable(hand, frame);
  drawMoves(frame);
  drawTricks(hand, frame);
  byId("standings").replaceChildren(...game.teams.map((name, team) => make("div", "", inTeam("b", team, name), frame.standings[team])));
  byId("caption").textContent = frame.caption;
  byId("place").textContent = `Hand ${hand.number}, step ${at.step} of ${lastStep(at.hand)}`;
  Object.assign(byId("step"), { max: lastStep(at.hand), value: at.step });
  byId("viewer").value = at.viewer ?? "a";
  [...byId("sheet").tBodies[0].rows].forEach((row, index) => row.classList.toggle("current", index === at.hand));
  history.replaceState(null, "", `#hand=${at.hand + 1}&step=${at.step}${at.viewer === null ? "" : `&seat=${at.viewer}`}`);
}

// The next decision in view at which the agent would have done something else.
function nextDisagreement() {
  for (let hand = at.hand; hand <= lastHand; hand++) {
    const step = game.hands[hand].frames.findIndex(
      (frame, index) => (hand > at.hand || index > at.step) && sees(frame.turn) && frame.best && !frame.best.includes(frame.taken));
    if (step >= 0) return { hand, step };
  }
  return {};
}

// The address names the position, so that it can be bookmarked or sent.
function fromAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (!given.has("hand")) return {};
  const within = (name, low, high) => Math.min(Math.max(parseInt(given.get(name)) || low, low), high);
  const hand = within("hand", 1, lastHand + 1) - 1;
  return { hand, step: within("step", 0, lastStep(hand)), viewer: given.has("seat") ? within("seat", 0, seats.length - 1) : null };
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
  event.preventDefault();
  go(keys[key]());
};
for (const button of document.querySelectorAll("button")) button.onclick = () => go(keys[button.dataset.key]());
byId("step").oninput = (event) => go({ step: Number(event.target.value) });
byId("viewer").append(new Option("All hands open", "a"), ...seats.map((seat) => new Option(`Seat ${seat}'s view`, seat)));
byId("viewer").onchange = (event) => go(keys[event.target.value]());
drawSheet();
window.onhashchange = () => go(fromAddress());
go(fromAddress());
