"""Where photos come from, a module for each source."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from ipd_cli.dataset.filenames import attach, from_folder
from ipd_cli.dataset.formats import read_labels
from ipd_cli.dataset.formats.url_list import read_url_list
from ipd_cli.dataset.labels import Candidate, Labels, Offered
from ipd_cli.dataset.recipes import Recipe
from ipd_cli.dataset.sources.crawl import from_urls
from ipd_cli.dataset.sources.release import read_release
from ipd_cli.dataset.sources.synthetic import synthetic_photos
from ipd_cli.dataset.sources.video import from_videos
from ipd_cli.dataset.store import Edition, Skipped, drop_skipped
from ipd_cli.errors import UsageError

RAW = Path("raw")  # downloads, frames and unpacked archives, which every build shares


@dataclass
class Gathered:
    candidates: list[Candidate] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    urls: list[str] = field(default_factory=list)
    edition: Edition = "own"


def gather(recipe: Recipe, scratch: Path, allow_private: bool) -> Gathered:
    """The files that people write are read first, so that a slip in one costs no waiting."""
    labels = read_labels(recipe.labels, recipe.people) if recipe.labels else Labels()
    urls = read_url_list(recipe.urls) if recipe.urls else Labels()
    images = recipe.images or labels.folder
    if recipe.labels and not (images or labels.elsewhere or recipe.videos):
        raise UsageError(f"Say where the photos of {recipe.labels} are with --images.")
    own = from_folder(images) if images else []
    if not recipe.images:
        own += [Candidate(name, path, str(path.parent)) for name, path in labels.elsewhere.items()]

    gathered = Gathered(urls=list(urls.photos))
    items: Offered = []
    if recipe.release:
        items, extended = read_release(recipe.release, recipe, RAW / "unpacked")
        if recipe.published:
            untouched = extended and not (own or recipe.videos or recipe.urls)
            gathered.edition = "official" if untouched else "rebuilt"
    if recipe.videos:
        frames = from_videos(recipe.videos, recipe.every, RAW / "frames")
        own += drop_skipped(frames, gathered.skipped)
    for item in attach(labels, own):
        if recipe.release and isinstance(item, Candidate):
            item = replace(item, name=f"own/{item.name}")  # apart from the release's names
        items.append(item)
    items += from_urls(urls, recipe.crawl, allow_private, RAW / "downloads")
    items += synthetic_photos(recipe.synthetic, recipe.seed, scratch)

    by_name: dict[str, Candidate] = {}
    for candidate in drop_skipped(items, gathered.skipped):
        if (first := by_name.setdefault(candidate.name, candidate)) is not candidate:
            gathered.skipped.append(Skipped(str(candidate.path), f"{first.path} has its name"))
    gathered.candidates = list(by_name.values())
    return gathered
