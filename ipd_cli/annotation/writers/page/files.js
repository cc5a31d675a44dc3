// Saving decisions to files, and merging those of a file.

const blankPage = document.documentElement.cloneNode(true); // before anything has been drawn

function download(name, type, text) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  decisions.markSaved(report.photos);
}

function saveCorrections() {
  download("corrections.csv", "text/csv", writeCorrections(report.photos, decisions));
}

/** A browser cannot write into the report's folder, so this is how decisions travel with it. */
function savePage() {
  const photos = report.photos.map((photo) => {
    const [decision, time] = [decisions.of(photo), decisions.timeOf(photo)];
    return { ...photo, given: time || !same(decision, UNDECIDED) ? { decision, time } : null };
  });
  $("#report", blankPage).textContent = JSON.stringify({ ...report, photos }).replaceAll("<", "\\u003c");
  download("report-checked.html", "text/html", `<!doctype html>\n${blankPage.outerHTML}`);
}

/** Returns what to tell the user. */
async function loadCorrections(file) {
  let found, problems;
  try {
    ({ found, problems } = readCorrections(await file.text(), report.photos));
  } catch (error) {
    return `Nothing was loaded from ${file.name}: ${error.message}. Choose a corrections.csv.`;
  }
  const differs = ({ photo, decision }) => !same(decisions.of(photo), decision);
  const isWeaker = ({ photo, decision, time }) =>
    decisions.outweighs(photo, time) || (decisions.isChecked(photo) && !decision.leads);
  const { kept = [], taken = [] } = Object.groupBy(found, (one) =>
    differs(one) && isWeaker(one) ? "kept" : "taken",
  );
  const replaced = taken.filter((one) => differs(one) && !same(decisions.of(one.photo), UNDECIDED));
  decisions.merge(taken);
  const names = (some) => `${some.length}, such as ${some[0].photo.name}`;
  const parts = [
    `Loaded from ${file.name}: ${taken.length}.`,
    replaced.length && `Earlier decisions replaced: ${names(replaced)}.`,
    kept.length && `Yours kept, as later or not saved: ${names(kept)}.`,
    problems.length && `Left out: ${problems.length}, such as ${problems[0]}.`,
    taken.length && "Save, to have all in one file.",
  ];
  return parts.filter(Boolean).join(" ");
}
