// The server sends a frame for each action. They wait in `queue`, and are shown at a pace that people can follow.
const PAUSES = { move: 550, beforeMyTurn: 250, trick: 1100, sweep: 260 };
let setting, socket, frame, sheet = [], queue = [], away = [], hint = null;
let showing = false, myTurnSince = null, usesKeys = false, connection = 0;

const pause = (name) => new Promise((resolve) => setTimeout(resolve, PAUSES[name] * byId("pace").value));
const send = (request) => socket.readyState === WebSocket.OPEN && (socket.send(JSON.stringify(request)), true);
const say = (text, kind = "") => Object.assign(byId("notice"), { textContent: text, className: kind });
const trouble = (text) => Object.assign(byId("trouble"), { textContent: text, hidden: !text });
const choices = () => [...document.querySelectorAll("button.legal")];
const who = (seat) => (seat === setting.seat ? "You" : `Seat ${seat}`);

function choice(button, name) {
  const isMine = myTurnSince !== null, isLegal = isMine && frame.legal.includes(name);
  button.classList.toggle("legal", isLegal);
  button.classList.toggle("barred", isMine && !isLegal && ["play", "pass"].includes(frame.phase));
  button.classList.toggle("advised", isLegal && Boolean(hint?.rows.some((row) => row.best && row.name === name)));
  button.dataset.move = name;
  button.tabIndex = isLegal ? 0 : -1;
  button.disabled = !isMine;
  // An illegal card is sent too, as the server answers with the rule. A double click's second half is not.
  button.onclick = (event) => {
    if (event.detail > 1 || myTurnSince === null) return;
    if (!send({ move: name, at: frame.at, seconds: (performance.now() - myTurnSince) / 1000 }) || !isLegal) return;
    myTurnSince = hint = null;
    say("");
    draw();
  };
  return button;
}

function caption() {
  if (myTurnSince !== null) return frame.question;
  if (frame.phase === "over") return frame.caption;
  if (frame.trickWinner !== null) return `${who(frame.trickWinner)} won the trick.`;
  if (frame.turn === setting.seat) return "";
  return away.includes(frame.turn) ? `Waiting for seat ${frame.turn} to join.` : frame.caption;
}

function draw() {
  const { seat } = setting, isMine = myTurnSince !== null, focused = document.activeElement?.dataset.move;
  drawTable(setting, frame, seat, (each) => each === seat && Boolean(frame.cards[seat] || !frame.held[seat]),
    (name) => choice(card(frame, name, "button"), name));
  const spoken = isMine && !["play", "pass"].includes(frame.phase) ? frame.legal : [];
  byId("choices").replaceChildren(...spoken.map((name) => choice(make("button", "", name.replace("bid ", "")), name)));
  const length = setting.hands ? ` of ${setting.hands}` : `, to ${setting.target} points`;
  byId("title").textContent = `Hand ${frame.hand}${length}`;
  document.title = isMine ? "Your turn · Spades" : "Spades";
  Object.assign(byId("caption"), { textContent: caption(), className: isMine ? "yours" : "" });
  byId("state").textContent = frame.state;
  Object.assign(byId("ask"), { hidden: !setting.hints, disabled: !isMine });
  byId("hint-key").hidden = !setting.hints;
  byId("hint").hidden = !hint;
  byId("last").hidden = !frame.lastTrick.length;
  byId("scores").hidden = !sheet.length;
  drawTricks(setting, frame.lastTrick);
  drawSheet(setting, sheet);
  if (isMine && usesKeys && !document.activeElement?.matches("input, select")) {
    (choices().find((each) => each.dataset.move === focused) ?? choices()[0]).focus({ preventScroll: true });
  }
}

async function sweep() {
  const [column, row] = setting.places[(frame.trickWinner - setting.seat + setting.names.length) % setting.names.length];
  styled(document.querySelector(".middle"), { "--x": column - 1, "--y": row - 1 }).classList.add("sweeping");
  await pause("sweep");
  frame = { ...frame, played: frame.played.map(() => null), trickWinner: null };
  draw();
}

function explain(result) {
  const line = (classes, ...cells) => make("div", ["reason", classes], ...cells.map((cell) => make("span", "", cell)));
  byId("reasons").replaceChildren(make("h2", "", `Hand ${result.hand}`), ...result.teams.flatMap((entry, team) => [
    inTeam(setting, "b", team, setting.teams[team] + (team === setting.seat % setting.teams.length ? " (you)" : "")),
    ...entry.why.map((reason) => line("", ...reason)),
    line("total", `Now ${frame.standings[team]}`, entry.points),
  ]));
  byId("go-on").textContent = frame.phase === "over" ? "See the review" : "Next hand";
  byId("result").showModal();
  return new Promise((resolve) => (byId("result").onclose = resolve));
}

async function showReview() {
  const ending = Object.assign(byId("ending"), { hidden: false });
  for (const id of ["felt", "helps", "keys"]) byId(id).hidden = true;
  ending.replaceChildren(make("p", "", "Reviewing the game…"));
  try {
    // The server has escaped the names in it.
    const page = new DOMParser().parseFromString(await (await fetch("review")).text(), "text/html");
    ending.replaceChildren(page.getElementById("review") ?? page.querySelector("p"));
  } catch {
    ending.replaceChildren(make("p", "", "The review didn't arrive. Reload to try again."));
  }
  if (setting.open) ending.append(Object.assign(make("a", "button primary", "Play again"), { href: "/" }));
}

async function showFrames() {
  if (showing) return;
  showing = true;
  while (queue.length) {
    const before = frame, shownOn = connection;
    frame = queue.shift();
    myTurnSince = hint = null;
    draw();
    frame.played.forEach((name, seat) => name && before && !before.played[seat] && byId(`played-${seat}`).classList.add("arriving"));
    const isQuick = frame.legal.length || frame.phase === "draw";
    await pause(frame.trickWinner !== null ? "trick" : isQuick ? "beforeMyTurn" : "move");
    if (frame.result && shownOn === connection) {
      sheet.push(frame.result);
      draw();
      await explain(frame.result);
    } else if (frame.trickWinner !== null && frame.turn !== null) await sweep();
  }
  showing = false;
  if (frame.legal.length) myTurnSince = performance.now();
  draw();
  if (frame.phase === "over") showReview();
  else if (myTurnSince !== null) byId("caption").nextElementSibling.scrollIntoView({ block: "nearest" });
}

function showHint(given) {
  if (given.at !== frame.at || myTurnSince === null) return;
  hint = given;
  const best = hint.rows.filter((row) => row.best).map((row) => row.name);
  const note = hint.rows[0].value === undefined ? "" : make("p", "note", `Values by ${hint.adviser}, in ${hint.unit}; higher is better.`);
  byId("moves").replaceChildren(...drawValues(hint.rows), note);
  say(`Hint: ${hint.adviser} would choose ${best.join(" or ")}.`, "advice");
  draw();
}

function hear(message) {
  if (message.setting) {
    setting = message.setting;
    byId("name").placeholder = setting.names[setting.seat];
    byId("rules").replaceChildren(...setting.rules.map((line) => make("li", "", line)));
  }
  if (message.sheet) {  // a greeting, which replaces whatever was still to be shown
    [sheet, queue, myTurnSince, localStorage.seat] = [message.sheet, [], null, location.pathname];
    connection++;
    trouble("");
    say("");
  }
  if ("saved" in message) trouble(message.saved ? "" : "The server can't save this game. You can play on.");
  if (message.refused) say(message.refused);
  if (message.hint) showHint(message.hint);
  away = message.away ?? away;
  if (message.frames?.length) queue.push(...message.frames), showFrames();
  else if ((message.setting || message.away) && !showing) draw();
}

function connect() {
  socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = (event) => hear(JSON.parse(event.data));
  socket.onclose = (event) => {
    if (event.code === 1008) return trouble(byId("notice").textContent), say("");
    trouble("The connection is lost. The game is saved, and will go on when the server is back.");
    setTimeout(connect, 1000);
  };
}

document.onpointerdown = () => (usesKeys = false);
document.onkeydown = (event) => {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey) return;
  usesKeys = true;
  if (event.repeat && ["Enter", " "].includes(event.key)) return event.preventDefault();
  const all = choices(), way = { ArrowLeft: -1, ArrowRight: 1 }[event.key], place = all.indexOf(document.activeElement);
  if (event.key.toLowerCase() === "h" && setting?.hints) byId("ask").click();
  if (!all.length || !(way || (event.key === "Enter" && event.target === document.body))) return;
  event.preventDefault();
  all[place < 0 ? 0 : (place + way + all.length) % all.length].focus();
};
byId("ask").onclick = () => send({ hint: frame.at });
byId("naming").onsubmit = (event) => {
  event.preventDefault();
  send({ name: byId("name").value });
  byId("name").blur();
};
byId("pace").value = localStorage.pace ?? "1";
byId("pace").onchange = () => (localStorage.pace = byId("pace").value);
connect();
