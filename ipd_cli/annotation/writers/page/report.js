const photos = JSON.parse(document.getElementById("photos").textContent);
const gallery = document.getElementById("gallery");
const CARDS_AT_ONCE = 48;
const CLOSE_CALL = 0.4; // certainty
const SHORTEST_DRAG = 8; // screen pixels

// A correction is a photo's lead boxes: [] if nobody stands out, null if it is unchecked. It is
// stored by the photo's content, so it outlives this page and the model that made it.

const storageKey = (photo) => `ipd-${photo.id}`;
const correctionOf = (photo) => JSON.parse(localStorage.getItem(storageKey(photo)));
const modelLeads = (photo) => photo.boxes.slice(0, photo.leads);
const area = ([x1, y1, x2, y2]) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);

function iou(a, b) {
  const shared = area(a.map((edge, i) => (i < 2 ? Math.max : Math.min)(edge, b[i])));
  return shared / (area(a) + area(b) - shared);
}

/** The detector's people and any drawn by hand, each with whether it is a lead. */
function peopleOf(photo) {
  const people = photo.boxes.map((box) => ({ box, lead: false }));
  for (const box of correctionOf(photo) ?? modelLeads(photo)) {
    const [nearest] = people.toSorted((a, b) => iou(b.box, box) - iou(a.box, box));
    if (nearest && iou(nearest.box, box) > 0.5) nearest.lead = true;
    else people.push({ box, lead: true });
  }
  return people;
}

function correct(card, leads) {
  if (leads) localStorage.setItem(storageKey(card.photo), JSON.stringify(leads));
  else localStorage.removeItem(storageKey(card.photo));
  render(card);
  card.focus({ preventScroll: true });
  showCount();
}

/** Make this the only lead or, when adding, switch it on or off beside the others. */
function choose(card, box, adding) {
  const leads = peopleOf(card.photo).filter((person) => person.lead).map((person) => person.box);
  const others = leads.filter((lead) => String(lead) !== String(box));
  correct(card, !adding ? [box] : others.length < leads.length ? others : [...leads, box]);
}

const agree = (card) => correct(card, correctionOf(card.photo) ?? modelLeads(card.photo));

// Drawing

function boxElement(photo, [x1, y1, x2, y2]) {
  const [width, height] = photo.size;
  const element = document.createElement("button");
  element.className = "person";
  element.tabIndex = -1;
  const shares = { left: x1 / width, top: y1 / height, width: (x2 - x1) / width, height: (y2 - y1) / height };
  for (const [name, share] of Object.entries(shares)) element.style[name] = `${100 * share}%`;
  return element;
}

function render(card) {
  const { photo } = card;
  const people = peopleOf(photo);
  const checked = correctionOf(photo) !== null;
  const bySize = people.toSorted((a, b) => area(b.box) - area(a.box));
  const buttons = people.map((person, index) => {
    const button = boxElement(photo, person.box);
    button.classList.toggle("lead", person.lead);
    button.style.zIndex = bySize.indexOf(person); // small people stay clickable inside large ones
    button.ariaLabel = `Person ${index + 1}`;
    button.onclick = (event) => choose(card, person.box, event.shiftKey);
    if (index < 9 || person.lead) {
      button.appendChild(document.createElement("span")).textContent = index + 1;
    }
    return button;
  });
  card.querySelector(".photo").replaceChildren(card.querySelector("img"), ...buttons);
  card.classList.toggle("checked", checked);
  const leads = people.filter((person) => person.lead).length;
  const verdict = people.length ? (["nobody", "lead"][leads] ?? `${leads} leads`) : "nobody found";
  const guess = photo.certainty < CLOSE_CALL ? `${verdict}? close call` : verdict;
  card.querySelector(".state").textContent = checked ? `✓ ${verdict}` : guess;
}

function dragBox(card, start) {
  const frame = card.querySelector(".photo");
  const bounds = frame.getBoundingClientRect();
  const within = (share, length) => Math.round(length * Math.min(1, Math.max(0, share)));
  const place = (event) => [
    within((event.clientX - bounds.left) / bounds.width, card.photo.size[0]),
    within((event.clientY - bounds.top) / bounds.height, card.photo.size[1]),
  ];
  let box, outline;
  onmousemove = (event) => {
    const moved = [event.clientX - start.clientX, event.clientY - start.clientY];
    if (Math.min(...moved.map(Math.abs)) < SHORTEST_DRAG) return;
    const [[ax, ay], [bx, by]] = [place(start), place(event)];
    box = [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
    outline?.remove();
    outline = frame.appendChild(boxElement(card.photo, box));
  };
  onmouseup = (event) => {
    onmousemove = onmouseup = null;
    outline?.remove();
    if (box && area(box)) choose(card, box, event.shiftKey);
  };
}

/** Cards are made as they come into reach, so thousands of photos open as fast as fifty. */
function addCards() {
  const done = gallery.childElementCount;
  for (const photo of photos.slice(done, done + CARDS_AT_ONCE)) {
    const card = document.getElementById("card").content.firstElementChild.cloneNode(true);
    card.photo = photo;
    gallery.append(card);
    const image = card.querySelector("img");
    image.src = photo.preview;
    // A later report moves this one down a folder, to earlier/.
    image.addEventListener("error", () => (image.src = `../${photo.preview}`), { once: true });
    card.querySelector(".name").textContent = card.querySelector(".name").title = photo.name;
    card.querySelector(".photo").style.setProperty("--ratio", photo.size[0] / photo.size[1]);
    card.querySelector(".photo").onmousedown = (event) => event.button || dragBox(card, event);
    card.querySelector(".agree").onclick = () => agree(card);
    card.querySelector(".nobody").onclick = () => correct(card, []);
    card.querySelector(".undo").onclick = () => correct(card, null);
    render(card);
  }
}

function showCount() {
  const checked = photos.filter((photo) => localStorage.getItem(storageKey(photo))).length;
  document.getElementById("count").textContent = `${checked} checked`;
}

// Keys

function advance(card) {
  if (!card.nextElementSibling) addCards();
  card.nextElementSibling?.focus();
}

onkeydown = (event) => {
  const card = event.target.closest("figure");
  if (!card || event.ctrlKey || event.metaKey || event.altKey) return;
  // By the key's place, since Shift and keyboard layouts change what a digit key types.
  const digit = event.code.match(/^(?:Digit|Numpad)(\d)$/)?.[1];
  const person = peopleOf(card.photo)[digit - 1];
  if (person) choose(card, person.box, event.shiftKey);
  else if (digit === "0") correct(card, []);
  else if (event.key === "Enter" && event.target === card) agree(card);
  else if (event.key.toLowerCase() === "u") correct(card, null);
  else if (event.key === "ArrowLeft") card.previousElementSibling?.focus();
  else if (event.key !== "ArrowRight") return;
  event.preventDefault();
  if (!event.shiftKey && !["u", "U", "ArrowLeft"].includes(event.key)) advance(card);
};

// Saving

/** Quoted, and led by an apostrophe if a spreadsheet would otherwise run it. */
const cell = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

document.getElementById("save").onclick = () => {
  // Unchecked photos keep their boxes but get no label: the model's guesses are not corrections.
  const rows = photos.flatMap((photo) => {
    const checked = correctionOf(photo) !== null;
    const row = ({ box, lead }) => [cell(photo.name), ...box, checked ? +lead : "", photo.stamp];
    return peopleOf(photo).map(row);
  });
  const text = ["\ufeffimage,x1,y1,x2,y2,important,stamp", ...rows, ""].join("\n");
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "text/csv" }));
  link.download = "corrections.csv";
  link.click();
};

addCards();
showCount();
([...gallery.children].find((card) => !card.matches(".checked")) ?? gallery.firstChild)?.focus();
new IntersectionObserver(([end]) => end.isIntersecting && addCards(), { rootMargin: "1500px" }).observe(
  document.getElementById("more"),
);
