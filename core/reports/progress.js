"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const rows = data.rows.map(([id, segment, status, value, interval, time, title, reason, flags]) =>
  ({ id, segment, status, value, interval, time, title, reason, flags }));
const PAGE = 100, RELOAD_MS = 5000;
const LOOKS = {
  keep: ["●", "good"], discard: ["•", "dim"], crash: ["×", "bad"], checks_failed: ["×", "bad"],
  rejected: ["×", "warn"], reverted: ["↶", "warn"], retested: ["↷", "dim"],
};
const clock = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

// The reader's filters outlive a reload.
const choices = { search: "", status: "", segment: "", listed: PAGE, ...history.state };
function remember(changes) {
  history.replaceState(Object.assign(choices, changes), "");
}

function append(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function figure(value, unit = "") {
  const text = Math.abs(value) >= 1000 && Math.abs(value) < 1e12
    ? Math.round(value).toLocaleString("en") : String(Number(value.toPrecision(4)));
  return `${text} ${unit}`.trim();
}

function showTimeline() {
  const words = choices.search.trim().toLowerCase();
  const found = rows.filter((row) => (!choices.status || row.status === choices.status)
    && (!words || `#${row.id} ${row.title} ${row.reason}`.toLowerCase().includes(words)));
  $("timeline").replaceChildren();
  for (const row of found.slice(-choices.listed).reverse()) {
    const line = append($("timeline"), "tr"), [sign, tone] = LOOKS[row.status];
    append(line, "td", row.id, "dim");
    append(line, "td", `${sign} ${row.status.replace("_", " ")}`, tone);
    const change = append(line, "td");
    append(change, "div", row.title);
    append(change, "div", row.reason, "dim");
    for (const flag of row.flags) append(change, "div", `Review: ${flag}`, "warn");
    append(line, "td", row.value === null ? "" : figure(row.value, data.segments[row.segment - 1].unit));
    append(line, "td", clock.format(row.time * 1000), "dim");
  }
  const older = found.length - choices.listed;
  Object.assign($("more"), { hidden: older <= 0, textContent: `Show older (${older.toLocaleString("en")})` });
  Object.assign($("nothing"), { hidden: found.length > 0, textContent: rows.length ? "Nothing matches." : "No experiments yet." });
}

function showAge() {
  const seconds = Math.max(0, Date.now() / 1000 - data.written);
  const span = seconds < 120 ? `${Math.round(seconds)} s` : seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
  $("age").textContent = data.live ? `last word ${span} ago` : `as of ${clock.format(data.written * 1000)}`;
  if (data.live && seconds > data.patience) {
    Object.assign($("state"), { textContent: "silent", className: "warn" });
    $("doing").textContent = "The engine may have died; 'provenloop status' tells.";
  }
}

for (const status of new Set(rows.map((row) => row.status))) append($("status"), "option", status.replace("_", " ")).value = status;
for (const name of ["search", "status"]) {
  $(name).value = choices[name];
  $(name).oninput = () => { remember({ [name]: $(name).value, listed: PAGE }); showTimeline(); };
}
$("more").onclick = () => { remember({ listed: choices.listed * 3 }); showTimeline(); };
showTimeline();
showAge();

if (data.live) {
  // The browser may share its machine with the measurement, so a hidden tab rests; so does one that is typed into.
  let touched = 0;
  document.onkeydown = document.onpointerdown = () => { touched = Date.now(); };
  setInterval(() => {
    showAge();
    if (!document.hidden && Date.now() - touched > RELOAD_MS) location.reload();
  }, RELOAD_MS);
}
document.onvisibilitychange = () => { if (!document.hidden) location.reload(); };
