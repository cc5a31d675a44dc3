"""A web site on loopback for the crawler to visit."""

import io
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.helpers import blotches


@dataclass
class Page:
    body: bytes = b""
    code: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    drip: bool = False  # send the reply, headers and all, a byte at a time


def photo_page(seed=0, **options):
    file = io.BytesIO()
    blotches(seed).save(file, "JPEG")
    return Page(file.getvalue(), **options)


def redirect(url):
    return Page(code=302, headers={"Location": url})


class Site(ThreadingHTTPServer):
    """A path may have a list of pages, which it serves in turn."""

    request_queue_size = 256

    def __init__(self, pages):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.pages = pages
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.visits = []  # path, time, headers
        self.busy = self.busiest = 0
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """Crawlers hang up on purpose."""

    @property
    def paths(self):
        return [path for path, _, _ in self.visits if path != "/robots.txt"]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site = self.server
        with site.lock:
            site.visits.append((self.path, time.monotonic(), self.headers))
            site.busy += 1
            site.busiest = max(site.busiest, site.busy)
        page = site.pages.get(self.path, Page(code=404))
        page = page.pop(0) if isinstance(page, list) else page
        time.sleep(page.delay)
        with site.lock:
            site.busy -= 1
        headers = {"Content-Length": len(page.body), **page.headers}
        lines = [f"HTTP/1.1 {page.code} X", *(f"{k}: {v}" for k, v in headers.items()), "", ""]
        reply = "\r\n".join(lines).encode() + page.body * (self.command == "GET")
        for piece in [bytes([byte]) for byte in reply[:100]] if page.drip else [reply]:
            self.wfile.write(piece)
            time.sleep(0.05 * page.drip)

    do_HEAD = do_CONNECT = do_GET
