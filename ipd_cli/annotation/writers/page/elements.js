// What the grid and the viewer both draw with.

const $ = (selector, within = document) => within.querySelector(selector);
const fromTemplate = (id) => document.importNode($(id).content.firstElementChild, true);

function previewOf(photo) {
  const image = Object.assign(new Image(), { alt: "", draggable: false });
  // A later report moves this one down a folder, to earlier/.
  image.addEventListener("error", () => (image.src = `../${photo.preview}`), { once: true });
  return image;
}

/** Lays an element over a box of something that shows the photo's `area`. */
function place(element, [x1, y1, x2, y2], [left, top, right, bottom]) {
  const across = (length) => `${(100 * length) / (right - left)}%`;
  const down = (length) => `${(100 * length) / (bottom - top)}%`;
  const [width, height] = [across(x2 - x1), down(y2 - y1)];
  Object.assign(element.style, { left: across(x1 - left), top: down(y1 - top), width, height });
  return element;
}

const whole = (photo) => [0, 0, ...photo.size];

/** Makes a .window show this area of the photo. */
function showArea(frame, photo, [x1, y1, x2, y2], loading = "eager") {
  const image = Object.assign(previewOf(photo), { loading, src: photo.preview });
  frame.style.setProperty("--ratio", (x2 - x1) / (y2 - y1));
  frame.replaceChildren(place(image, whole(photo), [x1, y1, x2, y2]));
}

function markOf(photo, { box, isLead }) {
  const mark = place(document.createElement("span"), box, whole(photo));
  mark.className = isLead ? "mark lead" : "mark";
  return mark;
}

function describe(photo, people, isChecked) {
  if (isChecked) return `✓ ${verdictOf(people)}`;
  if (!people.length) return "nobody found";
  return `${verdictOf(people)}?${photo.isCloseCall ? " close call" : ""}`;
}
