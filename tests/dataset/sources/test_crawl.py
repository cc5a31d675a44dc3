import socket
import time
from pathlib import Path

import pytest

from ipd_cli.dataset.recipes import Crawl
from ipd_cli.dataset.sources import connections
from ipd_cli.dataset.sources.crawl import download_all
from ipd_cli.dataset.sources.web import Client, opted_out
from tests.site import Page, photo_page, redirect

PRIVATE = "not a public address; see --allow-private-hosts"


def statuses(urls, allow_private=True, **settings):
    downloads = download_all(urls, Client(Crawl(**settings), allow_private), Path("downloads"))
    return [downloads[url].status for url in urls]


def test_every_url_gets_a_status(serve):
    cases = {
        "/a.jpg": (photo_page(), "ok"),
        "/moved": (redirect("/a.jpg"), "ok"),
        "/gone.jpg": (Page(code=404), "HTTP 404"),
        "/busy.jpg": (Page(code=503), "HTTP 503"),
        "/page.jpg": (Page(b"<html>"), "not a photo"),
        "/huge.jpg": (Page(bytes(300_000)), "larger than 0.1 MB"),
        "/loop": (redirect("/loop"), "too many redirects"),
        "/file": (redirect("file:///a.jpg"), "not an http(s) URL"),
        "/noai.jpg": (photo_page(headers={"X-Robots-Tag": "noai"}), "opted out by X-Robots-Tag"),
        "/x/secret.jpg": (photo_page(), "disallowed by robots.txt"),
        "/sneak": (redirect("/x/secret.jpg"), "disallowed by robots.txt"),
    }
    robots = {"/robots.txt": Page(b"User-agent: *\nDisallow: /*/secret")}
    site = serve({path: page for path, (page, _) in cases.items()} | robots)
    found = statuses([site.url + path for path in cases], retries=0, max_megabytes=0.1)
    assert found == [status for _, status in cases.values()]
    assert "/x/secret.jpg" not in site.paths
    assert len(site.visits) - len(site.paths) == 1  # robots.txt is read once
    assert site.visits[0][2]["User-Agent"].startswith("ipd/")
    assert statuses(["http://", "a.jpg"]) == ["not a valid URL", "not an http(s) URL"]


def test_a_site_whose_robots_file_fails_is_left_alone(serve):
    site = serve({"/robots.txt": Page(code=500), "/a": photo_page()})
    assert statuses([f"{site.url}/a"], retries=0) == ["robots.txt gave HTTP 500"]
    assert not site.paths


def test_retry_after_is_waited_out_or_given_up_on(serve):
    def busy(seconds):
        return serve({"/a": [Page(code=429, headers={"Retry-After": seconds}), photo_page()]})

    soon, tomorrow = busy(1), busy(86400)
    first, second = statuses([f"{soon.url}/a", f"{tomorrow.url}/a"])
    assert first == "ok"
    assert soon.visits[-1][1] - soon.visits[-2][1] >= 1
    assert "long wait" in second
    assert tomorrow.paths == ["/a"]


def test_a_reply_that_drips_is_cut_off(serve):
    site, started = serve({"/a": photo_page(drip=True)}), time.monotonic()
    assert statuses([f"{site.url}/a"], max_seconds=0.5) == ["not done in 0.5 s"]
    assert time.monotonic() - started < 4  # the site would go on for five


def test_no_host_gets_more_than_its_share_of_connections(serve):
    sites = [serve({f"/{n}": photo_page(delay=0.1) for n in range(8)}) for _ in range(2)]
    urls = [site.url + path for site in sites for path in site.pages]
    assert set(statuses(urls, per_host=3)) == {"ok"}
    assert [site.busiest for site in sites] == [3, 3]


def test_only_passing_failures_are_asked_for_again(serve):
    site = serve({"/a": photo_page(), "/busy": [Page(code=503), photo_page()]})
    urls = [site.url + path for path in ("/a", "/gone", "/busy")]
    assert statuses(urls, retries=0) == ["ok", "HTTP 404", "HTTP 503"]
    site.visits.clear()
    assert statuses(urls) == ["ok", "HTTP 404", "ok"]
    assert site.paths == ["/busy"]


def test_loopback_is_refused_unless_allowed(serve):
    site = serve({"/a": photo_page()})
    urls = [f"{site.url}/a", f"http://localhost:{site.server_port}/a"]
    assert statuses(urls, allow_private=False) == [PRIVATE, PRIVATE]
    assert not site.visits


def test_a_redirect_to_a_private_address_is_refused(serve, monkeypatch):
    inner = serve({"/a": photo_page()})
    outer = serve({"/a": redirect(f"{inner.url}/a")})
    # Loopback passes for public only until the outer site has answered.
    monkeypatch.setattr(connections, "is_public", lambda _: not outer.paths)
    assert statuses([f"{outer.url}/a"], allow_private=False) == [PRIVATE]
    assert (outer.paths, inner.visits) == (["/a"], [])


def test_a_name_that_turns_private_after_the_first_look_is_refused(serve, monkeypatch):
    site = serve({"/a": photo_page()})
    monkeypatch.setattr(connections, "require_public", lambda _: None)
    assert statuses([f"{site.url}/a"], allow_private=False) == [PRIVATE]
    assert not site.visits


@pytest.mark.parametrize(
    ("address", "public"),
    [
        ("93.184.215.14", True),
        ("2606:2800:21f::1", True),
        ("10.1.2.3", False),
        ("100.64.0.1", False),
        ("169.254.0.1", False),
        ("224.0.0.1", False),
        ("fe80::1%eth0", False),
        ("::ffff:127.0.0.1", False),
        ("64:ff9b::a00:1", False),
        ("2002:a00:1::", False),
    ],
)
def test_which_addresses_are_public(address, public):
    assert connections.is_public(address) == public


@pytest.mark.parametrize(
    ("header", "out"),
    [
        ("nofollow, NoImageAI", True),
        ("ipd: noindex", True),
        ("otherbot: noindex", False),
        ("", False),
    ],
)
def test_x_robots_tag(header, out):
    assert opted_out(header) == out


@pytest.fixture
def proxy(serve, monkeypatch):
    """The only way out, on a machine that can look up no name."""

    def only_loopback(host, *arguments, original=socket.getaddrinfo, **options):
        if host != "127.0.0.1":
            raise socket.gaierror
        return original(host, *arguments, **options)

    site = serve({})
    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", site.url)
    return site


def test_a_proxy_looks_up_hosts_but_is_not_sent_to_private_ones(proxy):
    hosts = "photos.example", "127.0.0.1", "localhost", "nas", "files.internal"
    proxy.pages |= {f"http://{host}/a": photo_page() for host in hosts}
    assert statuses(list(proxy.pages), allow_private=False) == ["ok", *[PRIVATE] * 4]
    assert proxy.paths == ["http://photos.example/robots.txt", "http://photos.example/a"]


@pytest.mark.parametrize("location", ["/Zoë/voilà", "/Zo%C3%AB/voil%C3%A0"])
def test_a_redirect_with_accents_is_encoded_once(serve, location):
    site = serve({"/a": redirect(location), "/Zo%C3%AB/voil%C3%A0": photo_page()})
    assert statuses([f"{site.url}/a"]) == ["ok"]
