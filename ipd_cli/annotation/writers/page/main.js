// Which photo is in view, and what each key and button does. Only that photo can be changed.

const TWIN_IOU = 0.55;

const decisions = new Decisions(report.photos, draw);
let shown = chosenPhotos(); // fixed while the viewer is open, so that no photo slips away
let inView = null; // null in the grid

function draw() {
  const count = (test) => report.photos.filter((photo) => FILTERS[test](photo)).length;
  const unsaved = count("unsaved");
  $("#checked").textContent = `${count("checked")} of ${report.photos.length} checked`;
  $("#unsaved").textContent = unsaved ? `${unsaved} not saved` : "";
  $("#no-storage").hidden = decisions.isStored;
  onbeforeunload = unsaved && !decisions.isStored ? (event) => event.preventDefault() : null;
  $("#undo").disabled = !decisions.done.length;
  $("#redo").disabled = !decisions.undone.length;
  $("#grid").hidden = Boolean(inView);
  $("#viewer").hidden = !inView;
  if (inView) {
    drawViewer(inView);
    $("#position").textContent = `${shown.indexOf(inView) + 1} / ${shown.length}`;
  } else {
    shown = chosenPhotos();
    drawGrid(shown);
  }
}

/** Away from the last button or list, which Enter and the digits would otherwise reach. */
const focusView = () => $(inView ? "#viewer" : "#tiles").focus({ preventScroll: true });

function view(photo) {
  if (!shown.includes(photo)) {
    [$("#search").value, $("#filter").value] = ["", "all"];
    shown = chosenPhotos();
  }
  inView = photo;
  draw();
  focusView();
  const next = shown[shown.indexOf(photo) + 1];
  if (next) previewOf(next).src = next.preview;
}

function viewGrid() {
  const photo = inView;
  inView = null;
  shown = chosenPhotos();
  [$("#grid").hidden, $("#viewer").hidden] = [false, true];
  focusTile(shown.includes(photo) ? photo : shown[0]);
  draw();
}

function focusTile(photo) {
  if (!photo) return;
  scrollToTile(shown, photo);
  tileOf(photo).focus({ preventScroll: true });
}

const move = (steps) => view(shown[shown.indexOf(inView) + steps] ?? inView);

function say(message) {
  $("#message").hidden = !message;
  $("#message span").textContent = message;
}

// Deciding

const peopleInView = () => peopleOf(inView, decisions.of(inView));
const decide = (decision) => decisions.decide(inView, decision);
const setLeads = (indices) => decide(withLeads(peopleInView(), indices));

/** Makes this person the only lead or, `besideOthers`, switches them on or off. */
function choose(index, besideOthers) {
  const leads = leadIndices(peopleInView());
  if (!peopleInView()[index]) return;
  if (!besideOthers) setLeads([index]);
  else if (leads.includes(index)) setLeads(leads.filter((lead) => lead !== index));
  else setLeads([...leads, index]);
}

function agree() {
  setLeads(leadIndices(peopleInView()));
  if (inView === shown.at(-1)) viewGrid();
  else move(1);
}

const uncheck = () => decide({ leads: null, added: boxesOf(peopleInView(), "isAdded") });

function addPerson(box) {
  const twin = peopleInView().findIndex((person) => iou(person.box, box) > TWIN_IOU);
  if (twin >= 0) return say(`Nobody was added, since person ${twin + 1} is there already.`);
  const { leads, added } = withLeads(peopleInView(), leadIndices(peopleInView()));
  decide({ leads: decisions.isChecked(inView) ? leads : null, added: [...added, box] });
}

/** If they were the only lead, the photo is unchecked again: nobody has said "nobody". */
function removePerson(index) {
  const people = peopleInView().toSpliced(index, 1);
  const { leads, added } = withLeads(people, leadIndices(people));
  const wasOnlyLead = peopleInView()[index].isLead && !leads.length;
  decide({ leads: decisions.isChecked(inView) && !wasOnlyLead ? leads : null, added });
}

/** What an undo or redo has changed comes into view. */
function reveal(step) {
  if (step?.length > 1) say(`Photos changed: ${step.length}.`);
  else if (step) view(step[0].photo);
}

const undo = () => reveal(decisions.undo());
const redo = () => reveal(decisions.redo());

// Keys

const VIEWER_MOVES = {
  ArrowLeft: () => move(-1),
  ArrowRight: () => move(1),
  Home: () => view(shown[0]),
  End: () => view(shown.at(-1)),
};
const VIEWER_KEYS = { Enter: agree, Backspace: uncheck, Delete: uncheck, Escape: viewGrid, g: viewGrid };
const GRID_MOVES = {
  ArrowLeft: (tile) => focusTile(shown[shown.indexOf(tile?.photo) - 1]),
  ArrowRight: (tile) => focusTile(shown[shown.indexOf(tile?.photo) + 1]),
  Home: () => focusTile(shown[0]),
  End: () => focusTile(shown.at(-1)),
};

function actionOf(event) {
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const hasControl = event.ctrlKey || event.metaKey;
  if (key === (hasControl ? "z" : "u")) return event.shiftKey ? redo : undo;
  if (hasControl && key === "s") return saveCorrections;
  if (hasControl || event.altKey) return null;
  // By the key's place, since Shift and keyboard layouts change what a digit key types.
  const digit = event.code.match(/^Digit(\d)$/)?.[1] ?? (/^\d$/.test(key) ? key : null);
  if (digit && inView) return () => (digit === "0" ? setLeads([]) : choose(digit - 1, event.shiftKey));
  if (key === "?") return () => $("#help").showModal();
  if (key === "Enter" && event.target.matches("button, summary")) return null;
  if (inView) return VIEWER_MOVES[key] ?? VIEWER_KEYS[key];
  return key === "/" ? () => $("#search").focus() : GRID_MOVES[key];
}

onkeydown = (event) => {
  if ($("#help").open || event.target.matches("input, select")) return;
  const action = actionOf(event);
  if (action || (event.repeat && event.key === "Enter")) event.preventDefault();
  // A key that is held down may move on, but must not decide photos that nobody has seen.
  if (action && (!event.repeat || event.key in VIEWER_MOVES)) {
    if (inView) focusView();
    action(event.target.closest(".tile"));
  }
};

// Buttons and the pointer

function onPress(selector, action, { repeats = false, once = false } = {}) {
  $(selector).onclick = (event) => {
    if (repeats || !(isSecondPress && event.detail)) action(event);
    if (event.detail || once) focusView();
  };
}

addEventListener("pointerdown", notePress, { capture: true });
onPress("#agree", agree);
onPress("#nobody", () => setLeads([]));
onPress("#uncheck", uncheck);
onPress("#to-grid", viewGrid);
onPress("#previous", () => move(-1), { repeats: true });
onPress("#next", () => move(1), { repeats: true });
onPress("#undo", undo, { repeats: true });
onPress("#redo", redo, { repeats: true });
onPress("#save", saveCorrections, { once: true }); // or Enter would download it again
onPress("#save-page", savePage, { once: true });
onPress("#load", () => $("#file").click());
onPress("#open-help", () => $("#help").showModal());
onPress("#message button", () => say(""));
onPress("#tiles", ({ target }) => target.closest(".tile") && view(target.closest(".tile").photo));
onPress("#people", ({ target }) => {
  const index = Number(target.closest("li")?.dataset.index);
  if (target.closest(".remove")) removePerson(index);
  else if (target.closest(".toggle")) choose(index, true);
});

$("#photo").onpointerdown = (event) => {
  if (event.button || !event.isPrimary || isSecondPress) return;
  const photo = inView; // a key may move on before the press ends
  const labelled = event.target.dataset.index;
  const person = (at) => (labelled ? Number(labelled) : personAt(peopleInView(), ...at));
  followPress(event, photo, {
    onTap: (...at) => photo === inView && choose(person(at), event.shiftKey),
    onSwipe: (steps) => photo === inView && move(steps),
    onBox: (box) => photo === inView && addPerson(box),
  });
};

$("#file").onchange = async ({ target }) => {
  for (const file of target.files) say(await loadCorrections(file));
  target.value = "";
};
$("#tiles").onscroll = onresize = () => inView || drawGrid(shown);
$("#help").onclose = focusView;
$("#search").oninput = $("#filter").onchange = $("#order").onchange = draw;
$("#search").onkeydown = (event) => {
  if (event.key !== "Enter" || !shown.length) return;
  event.stopPropagation();
  view(shown[0]);
};

const firstUnchecked = shown.find(FILTERS.unchecked);
if (firstUnchecked) view(firstUnchecked);
else draw();
