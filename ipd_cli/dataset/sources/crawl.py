"""Downloading a crawl list. Failure is data: every URL ends with a status."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ipd_cli.dataset.labels import Candidate, Label, Labels
from ipd_cli.dataset.recipes import Crawl
from ipd_cli.dataset.sources.web import Client, FetchError
from ipd_cli.dataset.store import Skipped
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import suffix_for
from ipd_cli.utils.fs import atomic_write, output_folder, write_json
from ipd_cli.utils.progress import track

OK = "ok"


@dataclass(frozen=True, slots=True)
class Download:
    status: str
    file: str = ""
    landed: str = ""  # the URL after redirects


def from_urls(
    labels: Labels, settings: Crawl, allow_private: bool, store: Path
) -> Iterator[Candidate | Skipped]:
    wanted = {url: label for url, label in labels.photos.items() if isinstance(label, Label)}
    yield from labels.skipped_rows
    yield from (label for label in labels.photos.values() if isinstance(label, Skipped))
    downloads = download_all(list(wanted), Client(settings, allow_private), store)
    arrivals = Counter(d.landed for url, d in downloads.items() if d.file and d.landed != url)
    for url, label in wanted.items():
        download = downloads[url]
        if download.status != OK:
            yield Skipped(url, download.status)
        elif arrivals[download.landed] > 1:
            yield Skipped(url, f"a dead link, by the look of it: several lead to {download.landed}")
        else:
            yield Candidate(f"web/{download.file}", store / download.file, url, label)


def download_all(urls: list[str], client: Client, store: Path) -> dict[str, Download]:
    order = _taking_turns(urls)
    store = output_folder(store) if urls else store
    pool = ThreadPoolExecutor(client.settings.connections)
    try:
        with closing(client):
            done = pool.map(lambda url: _download(client, url, store), order)
            return dict(zip(order, track(done, "Downloading", len(order)), strict=True))
    finally:
        pool.shutdown(cancel_futures=True)


def _taking_turns(urls: Sequence[str]) -> list[str]:
    """One URL of each host at a time, so that no host's limit keeps the threads from others."""
    by_host = defaultdict(list)
    for url in urls:
        by_host[url.partition("//")[2].partition("/")[0]].append(url)
    turns = ((turn, url) for queue in by_host.values() for turn, url in enumerate(queue))
    return [url for _, url in sorted(turns, key=lambda pair: pair[0])]


def _download(client: Client, url: str, store: Path) -> Download:
    """Photos and final failures are noted on disk, so that no build asks for them again."""
    key = sha256_of(url)[:20]
    note = store / f"{key}.json"
    with suppress(FileNotFoundError, ValueError, TypeError):
        download = Download(**json.loads(note.read_bytes()))
        if (store / download.file).exists():
            return download
    try:
        reply = client.fetch(url)
        if not (suffix := suffix_for(reply.body)):
            raise FetchError("not a photo", final=True)
        download = Download(OK, key + suffix, reply.url)
        atomic_write(store / download.file, reply.body)
    except FetchError as error:
        download = Download(str(error))
        if not error.final:
            return download
    write_json(note, asdict(download))
    return download
