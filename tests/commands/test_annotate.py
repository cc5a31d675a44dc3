from pathlib import Path

from PIL import Image

from tests.helpers import TWO_MEN, blotches, save, write


def test_a_photo_gets_a_table_and_a_picture(ipd):
    outcome = ipd("annotate", TWO_MEN)
    assert "people, one stands out" in outcome.out
    assert "1 lead" in outcome.out
    assert Image.open("annotated/zidane.jpg").size == (1280, 720)


def test_json_has_the_documented_keys_and_needs_no_network_once_cached(ipd, offline):
    first = ipd("annotate", TWO_MEN, "--json", "--out", "first").json
    offline()
    result = ipd("annotate", TWO_MEN, "--json").json
    assert result == first
    assert list(result) == ["image", "width", "height", "has_subject", "confidence", "people"]
    lead, other, *_ = result["people"]
    assert list(lead) == ["box", "score", "important"]
    assert lead["important"]
    assert 0 < other["score"] < lead["score"] < 1


def test_it_says_when_nobody_is_found(ipd):
    assert "no faces found" in ipd("annotate", save(blotches(0, (9, 300)), "wall.png")).out


def test_a_bad_file_is_reported_after_the_rest_is_done(ipd):
    bad, good = ipd("annotate", write("[red]a.jpg", ""), TWO_MEN, "--json", code=1).lines
    assert bad == {"image": "[red]a.jpg", "error": "the file is empty"}
    assert good["has_subject"]


def test_the_original_is_never_overwritten(ipd):
    original = save(blotches(0), "a.jpg").read_bytes()
    ipd("annotate", "a.jpg", "--out", ".")
    assert Path("a.jpg").read_bytes() == original
