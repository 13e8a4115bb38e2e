"use strict";
const byId = (id) => document.getElementById(id);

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

const red = (name) => /[♥♦]|BJ/.test(name) && "red";
const words = (text) => (text ? text.split(" ") : []);
const inTeam = (setting, tag, seat, ...text) =>
  styled(make(tag, "team", ...text), { "--team": setting.colours[seat % setting.teams.length] });

// With a `viewer`, teams and seats are named from that seat's side. It is null where all hands are open.
const isAlone = (setting) => setting.teams.length === setting.names.length;
const isOurs = (setting, seat, viewer) => viewer !== null && (seat - viewer) % setting.teams.length === 0;
function teamName(setting, team, viewer) {
  if (isOurs(setting, team, viewer)) return isAlone(setting) ? "You" : "Your team";
  return viewer !== null && setting.teams.length === 2 ? `Opponent${isAlone(setting) ? "" : "s"}` : setting.teams[team];
}

function outcome(setting, frame, viewer) {
  if (viewer === null || !(frame.winner >= 0)) return null;
  const name = teamName(setting, frame.winner, viewer).replace("Opponent", "Your opponent");
  return `${name} won the game.`;
}

function card(frame, name, tag = "div") {
  if (name === null) return make("div", "card back");
  const [rank, suit] = /[♣♦♥♠]/.test(name) ? [name.slice(0, -1), name.slice(-1)] : [name, "★"];
  const corner = make("b", rank.length > 1 && "wide", make("span", "", rank), suit);
  const element = make(tag, ["card", red(name), frame.high.includes(name) && "high"], corner, make("i", "", suit));
  return Object.assign(element, { title: name, ariaLabel: name });
}

// Runs often differ only at the end of their names, so a long one loses its middle, and may wrap at a slash.
function nameOf(name) {
  const shown = name.length > 80 ? `${name.slice(0, 25)}…${name.slice(-50)}` : name;
  const pieces = shown.split(/(?<=[/,:+])/).flatMap((piece) => [piece, make("wbr")]);
  return Object.assign(make("span", "name", ...pieces), { title: name });
}

function drawSeat(setting, frame, seat, viewer, open, drawCard) {
  const exchanges = open ? frame.exchanges?.[seat] : undefined, arrivals = [...(exchanges?.new ?? [])];
  const cards = (open ? words(frame.cards[seat]) : Array(frame.held[seat]).fill(null)).map((name) => {
    const element = name === null ? card(frame, null) : drawCard(name, seat);
    if (arrivals.includes(name)) element.classList.add("new"), arrivals.splice(arrivals.indexOf(name), 1);
    return make("span", "", element);
  });
  const chip = seat === frame.dealer ? Object.assign(make("abbr", "", "D"), { title: "Dealer" }) : "";
  const role = seat !== viewer && isOurs(setting, seat, viewer) ? make("b", "role", "partner") : "";
  const plate = make(
    "div", "plate",
    make("div", "", make("span", "who", inTeam(setting, "b", seat, `Seat ${seat}`), role, chip), make("span", "progress", frame.progress[seat])),
    make("div", "", nameOf(setting.names[seat]), make("span", "tally", ...frame.tally[seat].map((mark) => make("i", `mark ${mark}`)))),
  );
  const notes = (exchanges?.notes ?? []).map(([verb, names]) =>
    make("span", "", `${verb} `, ...words(names).flatMap((name) => [make("b", red(name), name), " "])));
  const element = make(
    "div", ["seat", seat === frame.turn && "turn", open ? "open" : "closed"],
    make("div", "fan", ...cards), plate, notes.length ? make("p", "exchanges", ...notes) : "",
  );
  return Object.assign(element, { id: `seat-${seat}` });
}

// The `viewer` sits nearest the reader, `isOpen(seat)` says whose cards are face up, and `drawCard` draws those.
function drawTable(setting, frame, viewer, isOpen, drawCard) {
  const seats = setting.names.map((_, seat) => seat), bottom = viewer ?? 0;
  const placed = (element, seat) => {
    const [column, row] = setting.places[(seat - bottom + seats.length) % seats.length];
    return styled(element, { "--column": column + 1, "--row": row + 1 });
  };
  const middle = seats.filter((seat) => frame.played[seat] !== null).map((seat) => {
    const played = card(frame, frame.played[seat]);
    played.classList.toggle("won", seat === frame.trickWinner);
    return Object.assign(placed(make("div", "trick", played), seat), { id: `played-${seat}` });
  });
  if (frame.offered !== null) {
    middle.push(styled(make("div", "trick", card(frame, isOpen(frame.turn) ? frame.offered : null)), { "--column": 2, "--row": 2 }));
  }
  const drawn = seats.map((seat) => placed(drawSeat(setting, frame, seat, viewer, isOpen(seat), drawCard), seat));
  drawn[bottom].classList.add("bottom");
  const table = byId("table");
  table.dataset.seats = seats.length;
  table.replaceChildren(...drawn, make("div", "middle", ...middle));
  byId("standings").replaceChildren(
    ...setting.teams.map((_, team) => make("div", "", inTeam(setting, "b", team, teamName(setting, team, viewer)), frame.standings[team])));
}

function drawTricks(setting, tricks) {
  const rows = tricks.map(({ number, cards, leader, winner }) => make(
    "tr", "", make("th", "", number),
    ...cards.map((name, seat) => make("td", [red(name), seat === winner && "won", seat === leader && "led"], name))));
  const heads = setting.names.map((_, seat) => inTeam(setting, "th", seat, seat));
  byId("tricks").replaceChildren(make("tr", "", make("th", ""), ...heads), ...rows);
}

// A line without `teams` is a hand whose result isn't shown. Returns the element for each hand.
function drawSheet(setting, lines, viewer = null) {
  const side = (team) => isOurs(setting, team, viewer) ? "you"
    : viewer !== null && setting.teams.length === 2 ? "them" : setting.teams[team].replace(/Seats? /, "");
  const columns = ["bids", "tricks", "points", "score", "bags", "parts"];
  const heading = make("tr", "", ...["hand", "team", ...columns].map((name) => make("th", name, name === "parts" ? "made of" : name)));
  const hands = lines.map(({ hand, teams }) => make("tbody", "", ...(
    teams?.map((entry, team) => make(
      "tr", "", make("th", "hand", team ? "" : hand), inTeam(setting, "th", team, side(team)),
      ...columns.map((column) => make("td", column, entry[column]))))
    ?? [make("tr", "", make("th", "hand", hand))])));
  byId("sheet").replaceChildren(make("thead", "", heading), ...hands);
  return hands;
}

// Each row has a `name`, and may have a `value`, or be `best` or `taken`.
function drawValues(rows) {
  const values = rows.map((row) => row.value).filter((value) => value !== undefined);
  const low = Math.min(...values), high = Math.max(...values);
  const shown = (value) => value.toFixed(decimalsFor(values)).replace(/^-(?=[0.]*$)/, "");
  return rows.map(({ name, value, best, taken }) => make(
    "div", ["move", taken && "taken", best && "best"],
    make("span", red(name), name),
    styled(make("span", "bar"), { width: `${value === undefined ? 0 : 6 + 94 * (high > low ? (value - low) / (high - low) : 1)}%` }),
    make("span", "value", value !== undefined ? shown(value) : best ? "choice" : "")));
}

const decimalsFor = (values) => (Math.max(...values.map(Math.abs)) < 0.1 ? 3 : 1);
