// Presses on the large photo, by mouse, pen or finger: a tap chooses somebody and a drag adds them.

// In pixels of the screen
const SMALLEST_BOX = 16;
const LONGEST_SLIP = 32;
const FLATTEST = 4; // width over height; a flatter drag is a swipe
const REACH = 14; // beyond a box, so that small faces stay easy to hit
const DOUBLE_PRESS = { milliseconds: 400, pixels: 12 };

// The second press of a double click lands on whatever the first has put under the pointer.
let firstPress = null;
let isSecondPress = false;

function notePress(event) {
  isSecondPress =
    firstPress !== null &&
    event.timeStamp - firstPress.timeStamp < DOUBLE_PRESS.milliseconds &&
    Math.hypot(event.x - firstPress.x, event.y - firstPress.y) < DOUBLE_PRESS.pixels;
  if (!isSecondPress) firstPress = event;
}

/** The smallest person under a point or, failing that, the nearest within reach; or -1. */
function personAt(people, [x, y], reach) {
  const gap = ([x1, y1, x2, y2]) => Math.hypot(Math.max(x1 - x, 0, x - x2), Math.max(y1 - y, 0, y - y2));
  const [nearest] = people.toSorted((a, b) => gap(a.box) - gap(b.box) || area(a.box) - area(b.box));
  return nearest && gap(nearest.box) <= reach ? people.indexOf(nearest) : -1;
}

/** Follows a press on `photo` until it ends, and then calls at most one of the handlers. */
function followPress(start, photo, { onTap, onBox, onSwipe }) {
  const frame = $("#photo");
  const bounds = frame.getBoundingClientRect();
  const scale = photo.size[0] / bounds.width;
  const inPhoto = (length, limit) => Math.round(Math.min(limit, Math.max(0, length * scale)));
  const pointOf = ({ x, y }) => [inPhoto(x - bounds.x, photo.size[0]), inPhoto(y - bounds.y, photo.size[1])];

  function boxTo(event) {
    const [[ax, ay], [bx, by]] = [pointOf(start), pointOf(event)];
    if (Math.min(Math.abs(ax - bx), Math.abs(ay - by)) < SMALLEST_BOX * scale) return null;
    if (Math.abs(ax - bx) > FLATTEST * Math.abs(ay - by)) return null;
    return [Math.min(ax, bx), Math.min(ay, by), Math.max(ax, bx), Math.max(ay, by)];
  }

  let outline = null;
  frame.setPointerCapture(start.pointerId);
  frame.onpointermove = (event) => {
    if (event.pointerId !== start.pointerId) return;
    const box = boxTo(event);
    outline?.remove();
    outline = box && frame.appendChild(markOf(photo, { box }));
  };
  frame.onpointerup = frame.onpointercancel = (event) => {
    frame.onpointermove = frame.onpointerup = frame.onpointercancel = null;
    outline?.remove();
    if (event.type === "pointercancel" || event.pointerId !== start.pointerId) return; // a pinch
    const box = boxTo(event);
    const slip = Math.hypot(event.x - start.x, event.y - start.y);
    if (box) onBox(box);
    else if (slip <= LONGEST_SLIP) onTap(pointOf(start), REACH * scale);
    else if (event.pointerType === "touch" && Math.abs(event.x - start.x) > 0.9 * slip) {
      onSwipe(Math.sign(start.x - event.x));
    }
  };
}
