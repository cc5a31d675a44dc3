"""Fetching one URL politely. Every hop of a redirect passes the same checks as the first."""

import os
import re
import socket
import threading
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import urljoin

import requests
from protego import Protego
from urllib3.exceptions import HTTPError, InvalidHeader
from urllib3.util import Retry, parse_url

from ipd_cli import __version__
from ipd_cli.dataset.recipes import Crawl
from ipd_cli.dataset.sources import connections

AGENT = "ipd"
HEADERS = {
    "User-Agent": f"{AGENT}/{__version__} (dataset builder for important people detection)",
    "Accept": "image/*, */*;q=0.1",
    "Accept-Encoding": "identity",
}
MAX_REDIRECTS = 5
REDIRECTS = {301, 302, 303, 307, 308}
TRY_AGAIN = {408, 429, 500, 502, 503, 504}
OPT_OUTS = {"noai", "noimageai", "noindex", "noimageindex", "none"}
ROBOTS_BYTES = 512_000  # RFC 9309's minimum; the rest is ignored


class FetchError(Exception):
    """`final` is false where running the build again, perhaps with other settings, may succeed."""

    def __init__(self, status: str, final: bool = False) -> None:
        super().__init__(status)
        self.final = final


@dataclass(frozen=True)
class Reply:
    url: str
    code: int
    headers: Mapping[str, str]
    body: bytes  # of a 200 reply only


@dataclass
class _Site:
    slots: threading.Semaphore
    proxies: dict[str, str]
    robots_lock: threading.Lock = field(default_factory=threading.Lock)
    robots: Protego | FetchError | None = None
    crawl_delay: float = 0
    not_before: float = 0  # on the monotonic clock


class Client:
    """Safe to share between threads."""

    def __init__(self, settings: Crawl, allow_private: bool) -> None:
        self.settings = settings
        self.allow_private = allow_private
        self.stopped = threading.Event()
        # Sending through the adapter, not a session, rules out cookies and .netrc credentials.
        pools = settings.connections, settings.per_host
        self._adapter = connections.GuardedAdapter(allow_private, *pools)
        self._sites: dict[str, _Site] = {}
        self._lock = threading.Lock()
        self._may_be_public = cache(connections.may_be_public)  # a look-up that fails can be slow

    def close(self) -> None:
        self.stopped.set()
        self._adapter.close()

    def fetch(self, url: str) -> Reply:
        limit = round(self.settings.max_megabytes * 1e6)
        reply = self._follow(url, limit, obey_robots=True)
        if reply.code != 200:
            raise FetchError(f"HTTP {reply.code}", final=reply.code in (404, 410))
        if opted_out(reply.headers.get("X-Robots-Tag", "")):
            raise FetchError("opted out by X-Robots-Tag", final=True)
        if len(reply.body) > limit:
            raise FetchError(f"larger than {self.settings.max_megabytes:g} MB")
        return reply

    def _follow(self, url: str, limit: int, *, obey_robots: bool) -> Reply:
        for _ in range(MAX_REDIRECTS + 1):
            try:
                request = _prepare(url)
                url = str(request.url)
                if obey_robots and not self._robots(url).can_fetch(url, AGENT):
                    raise FetchError("disallowed by robots.txt")
                reply = self._with_retries(request, limit)
                if reply.code not in REDIRECTS or "Location" not in reply.headers:
                    return reply
                url = urljoin(url, _location(reply.headers["Location"]))
            except ValueError as error:
                raise FetchError("not a valid URL", final=True) from error
        raise FetchError("too many redirects", final=True)

    def _site(self, url: str) -> _Site:
        key = str(parse_url(url)._replace(auth=None, path=None, query=None, fragment=None))
        with self._lock:
            if key not in self._sites:
                slots = threading.Semaphore(self.settings.per_host)
                self._sites[key] = _Site(slots, requests.utils.get_environ_proxies(url))
            return self._sites[key]

    def _robots(self, url: str) -> Protego:
        """By RFC 9309: no file allows everything, and a file that cannot be reached nothing."""
        site = self._site(url)
        with site.robots_lock:
            if site.robots is None:
                try:
                    robots = urljoin(url, "/robots.txt")
                    reply = self._follow(robots, ROBOTS_BYTES, obey_robots=False)
                    if reply.code >= 500 or reply.code in TRY_AGAIN:
                        raise FetchError(f"robots.txt gave HTTP {reply.code}")
                    site.robots = Protego.parse(reply.body.decode("utf-8-sig", "replace"))
                    site.crawl_delay = site.robots.crawl_delay(AGENT) or 0
                except FetchError as error:
                    site.robots = error
        if isinstance(site.robots, FetchError):
            raise FetchError(str(site.robots))
        return site.robots

    def _with_retries(self, request: requests.PreparedRequest, limit: int) -> Reply:
        site = self._site(str(request.url))
        with site.slots:
            for attempt in range(self.settings.retries + 1):
                last, pause = attempt == self.settings.retries, 0.5 * 2**attempt
                self._wait_turn(site)
                try:
                    reply = self._send(request, site, limit)
                except connections.PrivateAddressError as error:
                    raise FetchError("not a public address; see --allow-private-hosts") from error
                except socket.gaierror as error:
                    raise FetchError("no such host") from error
                except (TimeoutError, requests.Timeout) as error:
                    raise FetchError(f"not done in {self.settings.max_seconds:g} s") from error
                except (OSError, HTTPError) as error:
                    if last:
                        raise FetchError(f"connection failed ({type(error).__name__})") from error
                else:
                    if reply.code not in TRY_AGAIN:
                        break
                    # One request's Retry-After holds back every request to the site.
                    asked = _retry_after(reply.headers.get("Retry-After", "0"))
                    site.not_before = max(site.not_before, time.monotonic() + asked)
                if not last:
                    self.stopped.wait(pause)
        return reply

    def _wait_turn(self, site: _Site) -> None:
        while not self.stopped.is_set():
            with self._lock:
                wait = site.not_before - time.monotonic()
                if wait <= 0:
                    site.not_before = time.monotonic() + site.crawl_delay
                    return
            if wait > self.settings.max_seconds:
                raise FetchError("the site asks for a long wait; run the build again later")
            self.stopped.wait(wait)
        raise FetchError("interrupted")

    def _send(self, request: requests.PreparedRequest, site: _Site, limit: int) -> Reply:
        """The body is read to one byte past the limit, at most."""
        url, seconds = str(request.url), self.settings.max_seconds
        if not self.allow_private:
            host = str(parse_url(url).host).strip("[]")
            if not requests.utils.select_proxy(url, site.proxies):
                connections.require_public(host)
            elif not self._may_be_public(host):
                raise connections.PrivateAddressError(host)
        verify = os.environ.get("REQUESTS_CA_BUNDLE") or True
        with (
            connections.deadline(seconds),
            self._adapter.send(request, True, seconds, verify, proxies=site.proxies) as response,
        ):
            body = bytearray()
            if response.status_code == 200:
                for chunk in response.iter_content(1 << 16):
                    body += chunk
                    if len(body) > limit:
                        break
        return Reply(url, response.status_code, response.headers, bytes(body[: limit + 1]))


def _prepare(url: str) -> requests.PreparedRequest:
    if not url.lower().startswith(("http://", "https://")):
        raise FetchError("not an http(s) URL", final=True)
    return requests.Request("GET", url, HEADERS).prepare()


def _location(header: str) -> str:
    """http.client reads headers as Latin-1, but servers send UTF-8. Other bytes are escaped."""
    return header.encode("latin-1").decode("utf-8", "backslashreplace").replace("\\x", "%")


def _retry_after(header: str) -> float:
    try:
        return Retry().parse_retry_after(header)
    except InvalidHeader:
        return 0


def opted_out(header: str) -> bool:
    """Whether an X-Robots-Tag opts out for everybody or for us.

    Several headers arrive joined by commas, so `somebot:` is taken to cover one rule and no more.
    """
    rules = (re.sub(rf"^{AGENT}\s*:\s*", "", rule.strip()) for rule in header.lower().split(","))
    return not OPT_OUTS.isdisjoint(rules)
