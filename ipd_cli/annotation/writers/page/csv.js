// corrections.csv: a row for each person, in the label format of `ipd build-dataset`.

const REQUIRED = ["image", "x1", "y1", "x2", "y2", "important"];
const COLUMNS = [...REQUIRED, "stamp", "decided"];
const FLAGS = new Map(Object.entries({ 1: true, true: true, 0: false, false: false, "": null }));

/** Quoted, and led by an apostrophe if a spreadsheet would otherwise run it. */
const quoted = (text) => `"${text.replace(/^(?='*[=+\-@\t\r])/, "'").replaceAll('"', '""')}"`;

/** An unchecked photo keeps its boxes but gets no label: a guess is not a correction. */
function writeCorrections(photos, decisions) {
  const rows = photos.flatMap((photo) => {
    const isChecked = decisions.isChecked(photo);
    const people = peopleOf(photo, decisions.of(photo));
    if (isChecked && !people.length) people.push({ box: ["", "", "", ""], isLead: false });
    const name = quoted(photo.name);
    const time = decisions.timeOf(photo) ? new Date(decisions.timeOf(photo)).toISOString() : "";
    return people.map(({ box, isLead }) => [name, ...box, isChecked ? +isLead : "", photo.stamp, time]);
  });
  return `\ufeff${[COLUMNS, ...rows].join("\n")}\n`;
}

/** Each { photo, decision, time } of a file, and a reason for each photo of it that is left out. */
function readCorrections(text, photos) {
  const digest = (stamp) => stamp.split("-")[2];
  const byContent = new Map(photos.map((photo) => [digest(photo.stamp), photo]));
  const byName = new Map(photos.map((photo) => [photo.name, photo]));
  const found = new Map();
  const problems = [];
  for (const [name, rows] of Map.groupBy(parseTable(text), (row) => row.image)) {
    const stamp = rows.find((row) => row.stamp)?.stamp;
    const photo = stamp ? byContent.get(digest(stamp)) : byName.get(name);
    try {
      if (!name) throw new Error("it has no name");
      if (!photo) throw new Error(byName.has(name) ? "its file has changed" : "it is not in this report");
      const decision = decisionFrom(rows, photo);
      const time = /^\d{4}-.*Z$/.test(rows[0].decided) ? Date.parse(rows[0].decided) : Date.now();
      if (decision.leads || (decision.added.length && !found.has(photo))) {
        found.set(photo, { photo, decision, time });
      }
    } catch (error) {
      if (rows.some((row) => row.important)) problems.push(`${name || "a row"}: ${error.message}`);
    }
  }
  return { found: [...found.values()], problems };
}

function decisionFrom(rows, photo) {
  const flags = rows.map((row) => FLAGS.get(row.important.toLowerCase().replace(/[.,]0$/, "")));
  if (flags.includes(undefined)) throw new Error("important should be 1, 0 or empty");
  if (flags.includes(false) && flags.includes(null) && !flags.includes(true)) {
    throw new Error("some of its people are 0, the rest are empty and none is 1");
  }
  const people = rows
    .map((row, i) => ({ corners: [row.x1, row.y1, row.x2, row.y2], isLead: flags[i] }))
    .filter(({ corners, isLead }) => isLead || corners.some(Boolean))
    .map(({ corners, isLead }) => ({ box: parseBox(corners, photo.size), isLead }));
  const matches = match(people.map(({ box }) => box), photo.boxes);
  // Another detector's bystanders are not people whom somebody has added.
  const hasOurPeople = photo.boxes.every((_, i) => matches.includes(i));
  for (const [i, person] of people.entries()) {
    person.isAdded = matches[i] < 0 && (hasOurPeople || person.isLead);
    person.box = photo.boxes[matches[i]] ?? person.box;
  }
  const isChecked = flags.some((flag) => flag !== null);
  return { leads: isChecked ? boxesOf(people, "isLead") : null, added: boxesOf(people, "isAdded") };
}

function parseBox(cells, [width, height]) {
  const box = cells.map((cell) => (cell ? Number(cell.replace(",", ".")) : NaN));
  const isInside = box[0] < width && box[1] < height && box[2] > 2 && box[3] > 2;
  if (!(area(box) > 0 && isInside)) throw new Error(`${cells.join(" ")} is not a box in its pixels`);
  return box;
}

/** Rows as objects. A spreadsheet may have saved it with semicolons or tabs. */
function parseTable(text) {
  const separator = text.match(/[,;\t]/)?.[0] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${separator}\r\n]*))(${separator}|[\r\n]+|$)`, "gy");
  const lines = [[]];
  for (const [, inQuotes, bare, end] of text.matchAll(cell)) {
    const value = (inQuotes?.replaceAll('""', '"') ?? bare).trim();
    lines.at(-1).push(value.replace(/^'(?='*[=+\-@\t\r])/, ""));
    if (end !== separator) lines.push([]);
  }
  const [header = [], ...rows] = lines.filter((cells) => cells.some(Boolean));
  const places = COLUMNS.map((column) => header.findIndex((name) => name.toLowerCase() === column));
  const missing = REQUIRED.find((_, i) => places[i] < 0);
  if (missing) throw new Error(`its first row has no column ${missing}`);
  return rows.map((cells) => Object.fromEntries(COLUMNS.map((c, i) => [c, cells[places[i]] ?? ""])));
}
