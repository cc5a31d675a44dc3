// One large photo, a close-up of each of its people, and the crop that its leads would give.

const NUMBERED = 9; // people, who have keys
const CLOSE_UP = { faces: 1.6, bodies: 1.05 }; // its side, in sides of a person's box

let drawn = {};

function drawViewer(photo) {
  const people = peopleOf(photo, decisions.of(photo));
  const boxes = people.map(({ box }) => box);
  if (drawn.photo !== photo) showArea($("#photo"), photo, whole(photo));
  if (drawn.photo !== photo || !same(drawn.boxes, boxes)) {
    $("#people").replaceChildren(...people.map((person, i) => closeUpOf(photo, person, i)));
    $("#people").scrollTo(0, 0);
    if (drawn.photo === photo) $("#people").lastChild?.scrollIntoView({ block: "nearest" });
  }
  drawn = { photo, boxes };

  for (const mark of $("#photo").querySelectorAll(".mark")) mark.remove();
  for (const [i, person] of people.entries()) {
    const mark = $("#photo").appendChild(markOf(photo, person));
    if (i < NUMBERED || person.isLead || person.isAdded) mark.append(labelOf(photo, person, i));
    $(".toggle", $("#people").children[i]).ariaPressed = person.isLead;
  }
  $("#viewer").classList.toggle("checked", decisions.isChecked(photo));
  $("#viewer .name").textContent = photo.name;
  $("#viewer .verdict").textContent = describe(photo, people, decisions.isChecked(photo));
  drawCrop(photo, people);
}

/** Under the box or, near the photo's lower edge, inside it. */
function labelOf(photo, { box }, index) {
  const label = Object.assign(document.createElement("span"), { className: "number", textContent: index + 1 });
  label.classList.toggle("inside", box[3] > 0.88 * photo.size[1]);
  label.dataset.index = index;
  return label;
}

function closeUpOf(photo, { box: [x1, y1, x2, y2], isAdded }, index) {
  const item = fromTemplate("#person");
  const [x, y] = [(x1 + x2) / 2, (y1 + y2) / 2];
  const reach = (CLOSE_UP[report.kind] * Math.max(x2 - x1, y2 - y1)) / 2;
  showArea($(".window", item), photo, [x - reach, y - reach, x + reach, y + reach]);
  item.dataset.index = index;
  $(".number", item).textContent = index + 1;
  $(".toggle", item).ariaLabel = `Person ${index + 1} is a lead`;
  $(".remove", item).hidden = !isAdded;
  return item;
}

/** `ipd` has worked out the crops of the likely answers; the page has no rule of its own. */
function drawCrop(photo, people) {
  const crop = people.length === photo.boxes.length && photo.crops[leadIndices(people)];
  $("#crop .window").hidden = !crop;
  $("#crop .unknown").hidden = Boolean(crop);
  if (crop) showArea($("#crop .window"), photo, crop);
}
