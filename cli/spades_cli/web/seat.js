// The server sends a frame for each action. They wait in `queue`, and are shown at a pace that people can follow.
const PAUSES = { move: 550, beforeMyTurn: 250, trick: 1100, sweep: 260 };
// A second press within this time is an accident, so nothing can be pressed so soon.
const SETTLE = 400;
// The server says something every two seconds.
const SILENCE = 7000;
let setting, socket, frame, sheet = [], queue = [], away = [], hint = null;
let showing = false, myTurnSince = null, usesKeys = false, connection = 0, lastPress = -SETTLE;
let isSaved = true, lost = "", isAsking = false, watchdog, typing;

const wait = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const settled = () => wait(lastPress + SETTLE - performance.now());
const pause = (name) => wait(PAUSES[name] * byId("pace").value);
const send = (request) => socket.readyState === WebSocket.OPEN && (socket.send(JSON.stringify(request)), true);
const say = (text, kind = "") => Object.assign(byId("notice"), { textContent: text, className: kind });
const choices = () => [...document.querySelectorAll("button.legal")];
const who = (seat) => (seat === setting.seat ? "You" : `Seat ${seat}`);

// A browser that blocks cookies throws at any mention of its storage.
const kept = (() => { try { return localStorage; } catch { return {}; } })();
// How many hands' scores this browser has shown at this seat.
const SEEN = `seen ${location.pathname}`;

function drawTrouble() {
  const unsaved = isSaved ? "" : "The server can't save your latest moves, and keeps trying. Please tell the host.";
  const text = `${lost} ${unsaved}`.trim();
  Object.assign(byId("trouble"), { textContent: text, hidden: !text });
}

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
    [lastPress, isAsking] = [performance.now(), false];
    say("");
    draw();
  };
  return button;
}

function caption() {
  if (myTurnSince !== null) return frame.question;
  if (frame.phase === "over") return outcome(setting, frame, setting.seat) ?? frame.caption;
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
  byId("title").textContent = `${setting.game ? `${setting.game}, hand` : "Hand"} ${frame.hand}${length}`;
  document.title = isMine ? "Your turn · Spades" : "Spades";
  Object.assign(byId("caption"), { textContent: caption(), className: isMine ? "yours" : "" });
  byId("state").textContent = frame.state;
  Object.assign(byId("ask"), { hidden: !setting.hints, disabled: !isMine || isAsking });
  byId("cost").hidden = !setting.hints || frame.phase === "over";
  byId("naming").hidden = setting.study || frame.phase === "over";
  byId("pacing").hidden = setting.study || frame.phase === "over";
  byId("hint-key").hidden = !setting.hints;
  byId("hint").hidden = !hint;
  byId("last").hidden = !frame.lastTrick.length || frame.phase === "over";
  byId("scores").hidden = !sheet.length;
  drawTricks(setting, frame.lastTrick);
  drawSheet(setting, sheet, seat);
  if (isMine && usesKeys && !document.activeElement?.matches("input, select")) {
    // No bid has the focus until an arrow gives it, or one Enter too many would bid nil.
    const first = ["bid", "blind"].includes(frame.phase) ? null : choices()[0];
    (choices().find((each) => each.dataset.move === focused) ?? first)?.focus({ preventScroll: true });
  }
}

async function sweep() {
  const [column, row] = setting.places[(frame.trickWinner - setting.seat + setting.names.length) % setting.names.length];
  styled(document.querySelector(".middle"), { "--x": column - 1, "--y": row - 1 }).classList.add("sweeping");
  await pause("sweep");
  frame = { ...frame, played: frame.played.map(() => null), trickWinner: null };
  draw();
}

async function explain(result) {
  const line = (classes, ...cells) => make("div", ["reason", classes], ...cells.map((cell) => make("span", "", cell)));
  byId("reasons").replaceChildren(make("h2", "", `Hand ${result.hand}`), ...result.teams.flatMap((entry, team) => [
    inTeam(setting, "b", team, teamName(setting, team, setting.seat)),
    ...entry.why.map((reason) => line("", ...reason)),
    line("total", `Now ${frame.standings[team]}`, entry.points),
  ]));
  byId("go-on").textContent = frame.phase === "over" ? "Go on" : "Next hand";
  await settled();
  byId("result").showModal();
  await new Promise((resolve) => (byId("result").onclose = resolve));
  [lastPress, kept[SEEN]] = [performance.now(), result.hand];
}

// The part of a page that matters. The server has escaped the names and texts in it.
async function partOf(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return page.getElementById("review") ?? page.querySelector("p");
}

async function sendAnswers(event) {
  event.preventDefault();
  const body = new URLSearchParams(new FormData(event.target));
  try {
    const response = await fetch("answers", { method: "POST", body, signal: AbortSignal.timeout(2 * SILENCE) });
    if (response.ok) return location.assign(response.url);
    say((await partOf(response)).textContent);
  } catch {
    say("Your answers didn't arrive. Please try again in a moment.");
  }
  byId("notice").scrollIntoView({ block: "nearest" });
}

async function showEnding() {
  if (byId("review")) return;  // with any answers that are half written
  const ending = Object.assign(byId("ending"), { hidden: false });
  for (const id of ["felt", "helps", "keys"]) byId(id).hidden = true;
  ending.replaceChildren(make("p", "", "One moment…"));
  try {
    ending.replaceChildren(await partOf(await fetch("review")));
    ending.onsubmit = sendAnswers;
  } catch {
    ending.replaceChildren(make("p", "", "The rest of this page didn't arrive. Reload to try again."));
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
    } else if (Number(kept[SEEN]) < sheet.length) await explain(sheet.at(-1));  // a reload hid it
    else if (frame.trickWinner !== null && frame.turn !== null) await sweep();
    if (!queue.length) await settled();
  }
  showing = false;
  if (frame.legal.length) myTurnSince = performance.now();
  draw();
  if (frame.phase === "over") showEnding();
  else if (myTurnSince !== null) for (const id of ["choices", "felt"]) byId(id).scrollIntoView({ block: "nearest" });
}

function askForHint() {
  isAsking = send({ hint: frame.at });
  if (isAsking) say("Thinking of a hint…", "advice"), draw();
}

function showHint(given) {
  isAsking = false;
  if (given.at !== frame.at || myTurnSince === null) return;
  hint = given;
  const best = hint.rows.filter((row) => row.best).map((row) => row.name);
  const note = hint.rows[0].value === undefined ? "" : make("p", "note", `Values by ${hint.adviser}, in ${hint.unit}; higher is better.`);
  byId("moves").replaceChildren(...drawValues(hint.rows), note);
  say(`Hint: ${hint.adviser} would choose ${best.join(" or ")}.`, "advice");
  draw();
}

// Whatever stands in the box is sent, and sent again until the server has it.
function sendName() {
  const name = byId("name").value.trim(), isKept = name === setting.names[setting.seat] || name === byId("name").dataset.saved;
  byId("named").textContent = !name ? "" : isKept ? "saved" : "not saved yet";
  if (name && !isKept && frame?.phase !== "over") send({ name });
}

function hear(message) {
  if (message.setting) {
    setting = message.setting;
    byId("name").placeholder = setting.names[setting.seat];
    byId("rules").replaceChildren(...setting.rules.map((line) => make("li", "", line)));
    byId("cost").textContent = setting.study ? "Hints are recorded." : "After a hint, the review can't compare your result with an agent's.";
  }
  if (message.named) byId("name").dataset.saved = message.named;
  if (message.sheet) {  // a greeting, which replaces whatever was still to be shown
    [sheet, queue, myTurnSince, isAsking, lost] = [message.sheet, [], null, false, ""];
    if (setting.open) kept.seat = location.pathname;
    kept[SEEN] ??= sheet.length;
    connection++;
  }
  if (message.sheet || message.named) sendName();
  isSaved = message.saved ?? isSaved;
  drawTrouble();
  if (message.frames?.length) say("");
  if (message.refused) (isAsking = false), say(message.refused);
  if (message.hint) showHint(message.hint);
  away = message.away ?? away;
  if (message.frames?.length) queue.push(...message.frames), showFrames();
  else if ((message.setting || message.away || message.refused) && frame && !showing) draw();
}

function connect() {
  const watch = () => (clearTimeout(watchdog), (watchdog = setTimeout(drop, SILENCE)));
  socket = new WebSocket(new URL("socket", location.href).href.replace(/^http/, "ws"));
  socket.onmessage = (event) => (watch(), hear(JSON.parse(event.data)));
  socket.onclose = drop;
  watch();
}

// Without an event, the connection has gone silent, and the browser might take minutes to give up on it.
function drop(event) {
  clearTimeout(watchdog);
  socket.onmessage = socket.onclose = null;
  socket.close();
  const isRefused = event?.code === 1008;
  lost = isRefused ? byId("notice").textContent : "The connection is lost. The game goes on as soon as it is back.";
  drawTrouble();
  say("");
  if (!isRefused) setTimeout(connect, 1000);
}

document.addEventListener("pointerdown", () => (usesKeys = false));
document.onkeydown = (event) => {
  if (event.target.matches("input, select, textarea") || event.ctrlKey || event.metaKey || event.altKey) return;
  usesKeys = true;
  if (event.repeat && ["Enter", " "].includes(event.key)) return event.preventDefault();
  const all = choices(), way = { ArrowLeft: -1, ArrowRight: 1 }[event.key], place = all.indexOf(document.activeElement);
  if (event.key.toLowerCase() === "h" && setting?.hints) byId("ask").click();
  const isCard = !["bid", "blind"].includes(frame?.phase);
  if (!all.length || !(way || (isCard && event.key === "Enter" && event.target === document.body))) return;
  event.preventDefault();
  const first = Math.max(all.findIndex((each) => !each.dataset.move.endsWith("nil")), 0);
  all[place < 0 ? first : (place + way + all.length) % all.length].focus();
};
byId("ask").onclick = askForHint;
byId("name").oninput = () => {
  clearTimeout(typing);
  byId("named").textContent = "";
  typing = setTimeout(sendName, 500);
};
byId("name").onchange = () => (clearTimeout(typing), sendName(), byId("name").blur());
byId("pace").value = kept.pace ?? "1";
byId("pace").onchange = () => (kept.pace = byId("pace").value);
connect();
