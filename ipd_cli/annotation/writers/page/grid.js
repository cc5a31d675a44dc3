// The overview: a tile for each photo that passes the search and the filter. It decides nothing.

const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const ORDERS = {
  certainty: (a, b) => a.certainty - b.certainty,
  name: (a, b) => byName(a.name, b.name),
  people: (a, b) => b.boxes.length - a.boxes.length,
};
const leadCount = (photo) => decisions.of(photo).leads?.length ?? photo.leads;
const FILTERS = {
  all: () => true,
  unchecked: (photo) => !decisions.isChecked(photo),
  checked: (photo) => decisions.isChecked(photo),
  close: (photo) => photo.isCloseCall,
  pairs: (photo) => leadCount(photo) >= 2,
  nobody: (photo) => leadCount(photo) === 0,
  unsaved: (photo) => decisions.isUnsaved(photo),
};

const tiles = new Map();

function chosenPhotos() {
  const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = plain($("#search").value.trim());
  return report.photos
    .filter((photo) => FILTERS[$("#filter").value](photo) && (!words || plain(photo.name).includes(words)))
    .sort(ORDERS[$("#order").value]);
}

/** Only the rows near the screen have tiles. `#rows` is as high as all of them. */
function drawGrid(photos) {
  const { columns, step } = measureGrid(photos);
  const top = Math.max(0, Math.floor($("#tiles").scrollTop / step) - 1);
  const bottom = top + Math.ceil($("#tiles").clientHeight / step) + 3;
  const wanted = photos.slice(top * columns, bottom * columns).map(tileOf);
  const rows = $("#rows");
  rows.style.paddingTop = `${top * step}px`;
  // A tile that stays is not moved, since it may have the focus or be under a finger.
  for (const tile of [...rows.children]) if (!wanted.includes(tile)) tile.remove();
  wanted.forEach((tile, i) => tile === rows.children[i] || rows.insertBefore(tile, rows.children[i] ?? null));
  $("#matches").textContent = `${photos.length} of ${report.photos.length} photos`;
}

function measureGrid(photos) {
  const style = getComputedStyle($("#rows"));
  const columns = style.gridTemplateColumns.split(" ").length;
  const step = parseFloat(style.gridAutoRows) + parseFloat(style.rowGap);
  $("#rows").style.height = `${Math.ceil(photos.length / columns) * step}px`;
  return { columns, step };
}

function scrollToTile(photos, photo) {
  const { columns, step } = measureGrid(photos);
  $("#tiles").scrollTop = (Math.floor(photos.indexOf(photo) / columns) + 0.5) * step - $("#tiles").clientHeight / 2;
  drawGrid(photos);
}

/** Tiles are kept, and one is drawn again only when its decision has changed. */
function tileOf(photo) {
  if (!tiles.has(photo)) {
    const tile = Object.assign(fromTemplate("#tile"), { photo, title: photo.name });
    showArea($(".window", tile), photo, whole(photo), "lazy");
    $(".name", tile).textContent = photo.name;
    tiles.set(photo, tile);
  }
  const tile = tiles.get(photo);
  if (tile.decision !== decisions.of(photo)) {
    tile.decision = decisions.of(photo);
    const people = peopleOf(photo, tile.decision);
    const marks = people.filter(({ isLead }) => isLead).map((person) => markOf(photo, person));
    for (const mark of tile.querySelectorAll(".mark")) mark.remove();
    $(".window", tile).append(...marks);
    $(".verdict", tile).textContent = describe(photo, people, decisions.isChecked(photo));
    tile.classList.toggle("checked", decisions.isChecked(photo));
  }
  return tile;
}
