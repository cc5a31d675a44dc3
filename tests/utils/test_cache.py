import os

import pytest

from ipd_cli.media.hashing import sha256_of
from ipd_cli.utils.cache import Cache
from tests.helpers import files_in, write


@pytest.fixture(autouse=True)
def small_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("IPD_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("IPD_CACHE_GB", "0.0000035")


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"!", lambda b: b""])
def test_a_damaged_entry_is_a_miss(damage):
    cache = Cache("test")
    cache.put("key", b"content")
    assert cache.get("key") == b"content"
    (path,) = cache.folder.glob("*/*")
    path.write_bytes(damage(path.read_bytes()))
    assert cache.get("key") is None


def test_the_least_recently_used_entry_goes_first():
    cache = Cache("test")
    for age, key in enumerate(("aaa", "bbb", "ccc")):
        cache.put(key, bytes(1000))
        os.utime(next(cache.folder.glob(f"*/{key}")), (age, age))
    cache.get("aaa")
    cache.put("ddd", bytes(1000))
    assert [key for key in ("aaa", "bbb", "ccc", "ddd") if cache.get(key)] == ["aaa", "ccc", "ddd"]


def test_work_goes_on_when_the_cache_cannot_be_written(caplog):
    write("cache", "a file is in the way")
    cache = Cache("test")
    cache.put("one", b"1")
    cache.put("two", b"2")
    assert cache.get("one") is None
    assert caplog.text.count("without the cache") == 1


def test_a_cache_that_earlier_commands_filled_is_brought_under_its_cap(monkeypatch):
    monkeypatch.setenv("IPD_CACHE_GB", "0.002")
    for number in range(3000):
        write(Cache("test").path(sha256_of(number)), "x" * 1000)
    cache = Cache("test")
    cache.put(sha256_of("new"), b"1")
    assert 1.5e6 < sum(map(len, files_in(cache.folder).values())) < 2e6
