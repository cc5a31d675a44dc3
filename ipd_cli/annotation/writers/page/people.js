// Who is in a photo, given a decision. Boxes are [x1, y1, x2, y2] in the photo's pixels.
//
// A decision is { leads, added }. `leads` has the leads' boxes: none if nobody stands out, and null
// if the photo is unchecked. `added` has those of people whom the detector missed.

const UNDECIDED = { leads: null, added: [] };

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const area = ([x1, y1, x2, y2]) => Math.max(0, x2 - x1) * Math.max(0, y2 - y1);

function iou(a, b) {
  const shared = area(a.map((edge, i) => (i < 2 ? Math.max : Math.min)(edge, b[i])));
  return shared / (area(a) + area(b) - shared);
}

/** For each of `boxes`, which of `others` is the same person, or -1. The best fits go first. */
function match(boxes, others) {
  const pairs = boxes.flatMap((box, i) => others.map((other, j) => [iou(box, other), i, j]));
  const matches = boxes.map(() => -1);
  for (const [, i, j] of pairs.filter(([fit]) => fit > report.sameIou).sort((a, b) => b[0] - a[0])) {
    if (matches[i] < 0 && !matches.includes(j)) matches[i] = j;
  }
  return matches;
}

/** Leads are matched by overlap, so that a decision outlives the model that found the people. */
function peopleOf(photo, decision) {
  // A report that was made from corrections has the people who were added to an earlier one.
  const added = decision.added.filter((box) => !photo.boxes.some((other) => same(box, other)));
  const boxes = [...photo.boxes, ...added];
  const leads = decision.leads ?? photo.boxes.slice(0, photo.leads);
  const matches = match(leads, boxes);
  const unmatched = leads.filter((_, i) => matches[i] < 0);
  return [...boxes, ...unmatched].map((box, i) => ({
    box,
    isLead: matches.includes(i) || i >= boxes.length,
    isAdded: i >= photo.boxes.length,
  }));
}

const boxesOf = (people, flag) => people.filter((person) => person[flag]).map(({ box }) => box);

/** The decision that the people at these indices lead, and nobody else. */
function withLeads(people, indices) {
  const leads = people.filter((_, i) => indices.includes(i)).map(({ box }) => box);
  return { leads, added: boxesOf(people, "isAdded") };
}

const leadIndices = (people) => [...people.keys()].filter((i) => people[i].isLead);

function verdictOf(people) {
  const count = leadIndices(people).length;
  return ["nobody", "one lead", "a pair"][count] ?? `${count} leads`;
}
