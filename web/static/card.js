// The row on show, and answering it. Rows come from the queue, or from a list that the person has opened.

import { $, counted, make, named, percent, say, theirs } from "./dom.js";
import { drawPicker, focusPicker, picker, resetPicker } from "./picker.js";
import { act, ask, className, remembered, session, sync } from "./session.js";

const MOST_UNDONE = 20;
const note = $("#note");

// `deck` is null for the queue. Otherwise it has `cards`, the place `at`, a `title`, and `leave` to go back.
let [deck, drawn, showsGuess] = [null, undefined, false];

export const decks = { onOpen() {} };
const current = () => (deck ? deck.cards[deck.at] : session.hand[0]);
const done = () => remembered.get("done") ?? [];

session.isReading = () => !deck && !$("#card").hidden;

export function openDeck(opened) {
  [deck, drawn] = [opened, undefined];
  drawCard();
}

export const leaveDeck = () => deck?.leave();

export function drawCard() {
  const card = current();
  drawPicker();
  if (card !== drawn) drawRow(card);
  drawn = card;
  say($("#empty"), !card && whyEmpty());
  say($("#round"), !deck && aboutRound());
  $("#deck").hidden = !deck;
  $("#place").textContent = deck ? `${deck.title} · ${counted(deck.cards.length, "row")}` : "";
  $("#skip").disabled = $("#write").disabled = !card;
  $("#classes").inert = !card;

  const last = done().at(-1);
  $("#undo").disabled = !last;
  $("#last").replaceChildren(...(last ? ["Last: ", theirs(className(last.label), { class: "chip" }), " ", theirs(summary(last.card))] : []));
  const guess = card?.guess;
  $("#guess").hidden = !showsGuess || !card;
  $("#guess").replaceChildren(
    ...(!showsGuess ? [] : guess ? ["The model guesses ", theirs(className(guess.label), { class: "chip" }), ` (${percent(guess.p)})`] : ["No guess is shown for this row."]),
  );
}

function drawRow(card) {
  $("#row").dataset.id = card?.id ?? "";
  say($("#text"), card?.text);
  $("#text").classList.toggle("long", card?.text?.length > 500);
  $("#fields").classList.toggle("whole", !card?.text);
  $("#fields").replaceChildren(
    ...(card?.fields ?? []).map(([name, value]) => make("div", {}, make("dt", {}, named(name)), make("dd", {}, theirs(value || "–")))),
  );
  $("#votes").replaceChildren(...votes(card));
  note.value = card?.note ?? "";
  note.hidden = !note.value;
  scrollTo(0, 0);
  resetPicker();
}

export const summary = (card) => (card.text ?? card.fields.map((pair) => pair.join(" ")).join(" · ")).slice(0, 400);

export const votes = (card) =>
  (card?.votes ?? []).map((vote) =>
    make("li", {}, theirs(className(vote.label), { class: "chip" }), theirs(vote.who, { class: "aside" }), vote.note && theirs(vote.note, { class: "said" })),
  );

function whyEmpty() {
  const { server, trouble, outbox } = session;
  if (session.isAway) return "Paused. Press any key to go on.";
  if (trouble) return "The next row will appear when the server is back.";
  if (!server || outbox.length) return "…";
  if (server.elsewhere) return `Nothing is left for you now. Others have the last ${counted(server.elsewhere, "row")}.`;
  return server.stop ?? "The next rows are on their way.";
}

function aboutRound() {
  const { running, encoded } = session.server?.round ?? {};
  if (encoded) return `The model is reading the pool (${percent(encoded)}). Until then, rows are drawn at random.`;
  return running && !session.server.stop && "The model is choosing the next rows.";
}

function answer(label) {
  const card = current();
  if (!card) return;
  const given = { ...card, note: note.value };
  const key = act({ kind: "answer", row: card.id, sheet: card.sheet, why: card.why, seen: card.seen, label, note: given.note });
  remembered.set("done", [...done(), { key, label, card: given, title: deck?.title }].slice(-MOST_UNDONE));
  session.hand = session.hand.filter(({ id }) => id !== card.id);
  sync();
  if (deck) {
    deck.cards.splice(deck.at, 1);
    if (!current()) return deck.leave();
  }
  session.onChange();
}

export function undo() {
  const last = done().at(-1);
  if (!last) return;
  remembered.set("done", done().slice(0, -1));
  act({ kind: "undo", row: last.card.id, target: last.key });
  if (!last.title) {
    session.hand.unshift(last.card);
    $("nav a").click();
  } else if (!$("#card").hidden && deck?.title === last.title) deck.cards.splice(deck.at, 0, last.card);
  else decks.onOpen({ cards: [last.card], at: 0, title: "Undone" });
  sync();
  session.onChange();
}

function proposeClass(name = "") {
  const form = $("#class-dialog form");
  form.reset();
  form.elements.title.value = name;
  say($(".error", form), "");
  $("#class-dialog").showModal();
}

$("#class-dialog form").onsubmit = async (event) => {
  event.preventDefault();
  const { title, description } = event.target.elements;
  try {
    await ask("classes", { name: title.value, description: description.value });
    await sync();
    $("#class-dialog").close();
  } catch (error) {
    say($("#class-dialog .error"), error.message);
  }
};

Object.assign(picker, { onPick: answer, onNew: proposeClass });
$("#class-dialog .cancel").onclick = () => $("#class-dialog").close();
$("#add").onclick = () => proposeClass();
$("#skip").onclick = () => answer(null);
$("#undo").onclick = undo;
$("#back").onclick = leaveDeck;
$("#write").onclick = () => {
  note.hidden = false;
  note.focus();
};
$("#reveal").onclick = () => {
  $("#reveal").setAttribute("aria-pressed", (showsGuess = !showsGuess));
  drawCard();
  focusPicker();
};
note.onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  focusPicker();
};
