// What has been decided, what of it is in a file, and how to undo it. Nothing here draws.
//
// The browser keeps an entry for each photo's content, so copies of a photo, other tabs and later
// reports share it: { decision, time, saved }. `saved` is the decision as it was last written to a
// file or read from one. Where a file or a page disagrees with an entry, the later decision wins,
// unless that would lose one that is in no file.

const KEY = "ipd-review-";
const BLANK = { decision: UNDECIDED, time: 0, saved: UNDECIDED };

class Decisions {
  isStored = true;
  undone = [];
  done = []; // steps, each a list of { photo, before, after }, with parts of its entry
  entries = new Map();

  constructor(photos, onChange) {
    this.onChange = onChange;
    for (const photo of photos) this.read(photo);
    const byKey = new Map(photos.map((photo) => [KEY + photo.id, photo]));
    addEventListener("storage", ({ key }) => byKey.has(key) && this.follow(byKey.get(key)));
  }

  of(photo) {
    return this.entries.get(photo.id).decision;
  }

  isChecked(photo) {
    return this.of(photo).leads !== null;
  }

  isUnsaved(photo) {
    const { decision, saved } = this.entries.get(photo.id);
    return decision !== saved && !same(decision, saved);
  }

  timeOf(photo) {
    return this.entries.get(photo.id).time;
  }

  /** Whether the photo's own decision stays, against one that was made elsewhere at this time. */
  outweighs(photo, time) {
    return this.isUnsaved(photo) || this.timeOf(photo) > time;
  }

  decide(photo, decision) {
    this.record([{ photo, before: { decision: this.of(photo) }, after: { decision } }]);
  }

  /** Takes these { photo, decision, time } of a file, as one step of the history. */
  merge(found) {
    const change = ({ photo, decision, time }) => {
      const before = { ...this.entries.get(photo.id) };
      return { photo, before, after: { decision, time, saved: decision } };
    };
    this.record(found.map(change));
    this.markSaved(found.map(({ photo }) => photo));
  }

  /** Returns the step that was taken back, if there was one. */
  undo() {
    return this.move(this.done, this.undone, "before");
  }

  redo() {
    return this.move(this.undone, this.done, "after");
  }

  markSaved(photos) {
    for (const photo of photos) {
      if (this.isUnsaved(photo)) this.write(photo, { saved: this.of(photo) });
    }
    this.onChange();
  }

  record(changes) {
    const step = changes.filter(({ before, after }) => !same(before.decision, after.decision));
    if (!step.length) return;
    this.done.push(step);
    this.undone = [];
    this.apply(step, "after");
  }

  move(from, to, side) {
    const step = from.pop();
    if (step) {
      to.push(step);
      this.apply(step, side);
    }
    return step;
  }

  apply(step, side) {
    for (const change of step) this.write(change.photo, { time: Date.now(), ...change[side] });
    this.onChange();
  }

  /** Another tab has written this photo's entry. Undoing here must not erase what it decided. */
  follow(photo) {
    const before = this.of(photo);
    this.entries.delete(photo.id);
    this.read(photo);
    if (!same(before, this.of(photo))) {
      const spares = (step) => step.every((change) => change.photo.id !== photo.id);
      [this.done, this.undone] = [this.done.filter(spares), this.undone.filter(spares)];
    }
    this.onChange();
  }

  read(photo) {
    if (!this.entries.has(photo.id)) this.entries.set(photo.id, this.stored(photo) ?? { ...BLANK });
    if (!photo.given) return;
    const { decision, time } = photo.given;
    if (same(decision, this.of(photo))) this.entries.get(photo.id).saved = decision;
    else if (!this.outweighs(photo, time)) this.entries.set(photo.id, { decision, time, saved: decision });
  }

  stored(photo) {
    try {
      const entry = localStorage.getItem(KEY + photo.id);
      if (entry) return JSON.parse(entry);
      const leads = JSON.parse(localStorage.getItem(`ipd-${photo.id}`)); // as 0.1 and 0.2 kept them
      return leads && { ...BLANK, decision: { leads, added: [] } };
    } catch {
      this.isStored = false;
      return null;
    }
  }

  write(photo, change) {
    const entry = Object.assign(this.entries.get(photo.id), change);
    try {
      localStorage.setItem(KEY + photo.id, JSON.stringify(entry));
    } catch {
      this.isStored = false;
    }
  }
}
