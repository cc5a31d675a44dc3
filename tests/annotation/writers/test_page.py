"""The review page saves what it shows, and changes nothing that is out of sight."""

import shutil
from pathlib import Path
from random import Random

import pytest
from playwright.sync_api import expect

from benchmarks.review_page import multiplied
from ipd_cli.media.hashing import sha256_of
from tests.helpers import write
from tests.review import BOXES, MISSED, Review, write_report

PHOTOS = {"a": (3, 1), "b": (3, 1), "b copy": (3, 1), "pair": (3, 2), "Zoë": (2, 0), "void": (0, 0)}
UNTOUCHED = {"a": "---", "b": "---", "b copy": "---", "pair": "---", "Zoë": "--"}
PHONE = {"viewport": {"width": 390, "height": 760}, "has_touch": True, "is_mobile": True}


@pytest.fixture
def report():
    return write_report(PHOTOS)


@pytest.fixture
def review(page, report):
    return Review(page, report)


def changes(review):
    return {name: flags for name, flags in review.saved().items() if flags != UNTOUCHED.get(name)}


def test_a_double_click_on_agree_confirms_one_photo(review):
    review.page.locator("#agree").dblclick()
    assert changes(review) == {"a": "100"}


def test_a_double_click_on_a_tile_only_opens_it(review):
    review.press("g")
    review.page.get_by_title("pair").dblclick()
    assert review.shown() == ("pair", "---")
    assert changes(review) == {}


def test_undo_takes_back_one_step_at_a_time_and_shows_it(review):
    review.press("ArrowRight", "2", "ArrowLeft", "2", "3", "u")
    assert review.shown() == ("a", "010")
    assert changes(review) == {"a": "010", "b": "010", "b copy": "010"}
    review.press("u", "Control+z")
    assert review.shown() == ("b", "---")
    review.press("Shift+U")
    assert changes(review) == {"b": "010", "b copy": "010"}


def test_a_number_and_then_one_with_shift_make_a_pair(review):
    review.press("1", "Shift+Digit2")
    assert changes(review) == {"a": "110"}


@pytest.mark.parametrize("person", [1, 2], ids=["large", "small"])
def test_a_click_that_slips_chooses_that_face(review, person):
    x, y = review.centre(BOXES[person])
    review.drag((x, y), (x + 9, y + 9))
    assert changes(review) == {"a": ["100", "010", "001"][person]}


def test_a_drag_adds_a_person_and_leaves_the_lead(review):
    review.draw(MISSED)
    review.press("Enter")
    assert changes(review) == {"a": "1000"}
    assert [int(review.rows()[3][key]) for key in ("x1", "y1", "x2", "y2")] == pytest.approx(
        MISSED, abs=2
    )
    review.press("ArrowLeft", "4")
    review.page.get_by_role("button", name="Remove this person").click()
    assert changes(review) == {}


def test_a_box_round_somebody_who_is_there_adds_no_twin(review):
    review.draw((334, 114, 446, 266))
    assert "person 2 is there" in review.text("#message")
    assert changes(review) == {}


def test_a_persons_number_chooses_them(review):
    review.page.locator("#photo .number").nth(1).click()
    assert changes(review) == {"a": "010"}


def test_enter_after_a_number_agrees_whichever_button_had_the_focus(review):
    review.page.locator("#nobody").focus()
    review.press("2", "Enter")
    assert changes(review) == {"a": "010"}


def test_nobody_is_saved_for_a_photo_without_people(review):
    review.press("End", "0")
    assert changes(review) == {"void": "0"}


def test_keys_decide_nothing_in_the_grid_or_the_help(review):
    review.press("?", "2", "0", "Escape", "g", "2", "0", "Backspace", "/", "2", "u")
    assert changes(review) == {}


def test_enter_after_save_does_not_save_again(review):
    downloads = []
    review.page.on("download", lambda download: downloads.append(download))
    with review.page.expect_download():
        review.page.locator("#save").click()
    review.press("Enter")
    assert review.shown()[0] == "b"
    assert changes(review) == {"a": "100"}
    assert len(downloads) == 2


def test_a_key_that_is_held_down_confirms_one_photo(review):
    for _ in range(4):
        review.page.keyboard.down("Enter")
    review.page.keyboard.up("Enter")
    assert changes(review) == {"a": "100"}


def test_copies_and_tabs_show_the_same_decision(review, report):
    other = Review(review.page.context.new_page(), report)
    other.open("b copy")
    review.press("ArrowRight", "2")
    expect(other.page.locator("#checked")).to_have_text("2 of 6 checked")
    assert other.shown() == ("b copy", "010")
    other.press("3")
    expect(review.page.locator("#undo")).to_be_disabled()
    assert review.shown() == ("b", "001")
    assert changes(review) == changes(other) == {"b": "001", "b copy": "001"}


def test_decisions_travel_with_the_folder_or_as_a_file(review, new_page):
    review.draw(MISSED)
    review.press("Shift+Digit4", "End", "0", "?")
    shutil.move(review.download("#save-page"), "out")
    review.press("Escape")
    expected, corrections = review.rows(), shutil.copy("corrections.csv", "theirs.csv")

    colleague = Review(new_page(), shutil.copytree("out", Path("sent")) / "report-checked.html")
    assert (colleague.text("#checked"), colleague.text("#unsaved")) == ("2 of 6 checked", "")
    assert colleague.rows() == expected
    another = Review(new_page(), "sent/report.html")
    assert another.load(corrections).startswith("Loaded from theirs.csv: 2.")
    assert another.rows() == expected


def test_a_later_file_beats_a_saved_decision_but_not_one_made_on_its_page(review, new_page):
    review.press("2")
    review.download()
    colleague = Review(new_page(), "out/report.html")
    colleague.press("3", "?")
    returned = Review(review.page, shutil.move(colleague.download("#save-page"), "out"))
    assert changes(returned) == {"a": "001"}
    returned.open("a")
    returned.press("1")
    returned.download()
    returned.page.reload()
    assert changes(returned) == {"a": "100"}


def test_an_earlier_page_or_file_does_not_bring_back_what_has_been_changed(review, new_page):
    review.press("2", "?")
    copy = shutil.move(review.download("#save-page"), "out")
    review.press("Escape", "3")
    review.download()
    colleague = Review(new_page(), copy)
    colleague.press("1")
    review.load(shutil.copy(colleague.download(), "theirs.csv"))
    expected = {"a": "001", "b": "100", "b copy": "100"}
    assert changes(review) == changes(Review(review.page, copy)) == expected


def test_a_merge_keeps_what_is_in_no_file_and_can_be_undone(review, new_page, report):
    review.press("2")
    review.download()
    review.press("ArrowRight", "2")
    colleague = Review(new_page(), report)
    colleague.press("3", "Enter", "3", "Enter", "Enter", "3")
    said = review.load(shutil.copy(colleague.download(), "theirs.csv"))
    assert "replaced: 1, such as a." in said
    assert "not saved: 1, such as b" in said
    assert changes(review) == {"a": "001", "b": "010", "b copy": "010", "pair": "001"}
    review.press("u")
    assert changes(review) == {"a": "010", "b": "010", "b copy": "010"}


@pytest.mark.parametrize(
    ("text", "said", "expected"),
    [
        ("Image;X1;Y1;X2;Y2;Important\r\nZoë;340,0;120;440;260;TRUE\r\n", ": 1.", {"Zoë": "01"}),
        ('image\tx1\ty1\tx2\ty2\timportant\n\n"a"\t338\t118\t444\t262\t1.0', ": 1.", {"a": "010"}),
        ("image,x1,y1,x2,y2,important\na,0.1,0.2,0.3,0.4,1", "not a box in its pixels", {}),
        ("image,x1,y1,x2,y2,important\na,80,120,200,280,maybe", "should be 1, 0 or empty", {}),
        ("image,x1,y1,x2,y2,important\nother,80,120,200,280,1", "not in this report", {}),
        ("image,x1,y1,x2,y2,important,stamp\na,80,120,200,280,1,8x6-0-0", "file has changed", {}),
        ("image,x,y\na,0.5,0.5", "has no column x1", {}),
        ("", "has no column image", {}),
    ],
)
def test_a_file_is_read_as_spreadsheets_save_it_or_refused(review, text, said, expected):
    assert said in review.load(write("a.csv", text))
    assert changes(review) == expected


def test_the_corrections_of_an_earlier_release_survive(review):
    for name, leads in {"a": [[342, 118, 440, 262], list(MISSED)], "pair": []}.items():
        key = f"ipd-faces-{sha256_of(name)[:20]}"
        review.page.evaluate("([k, v]) => localStorage.setItem(k, JSON.stringify(v))", [key, leads])
    review.page.reload()
    assert review.text("#unsaved") == "2 not saved"
    assert changes(review) == {"a": "0101", "pair": "000"}


def test_it_says_what_is_in_no_file(review):
    review.press("2", "End", "0")
    review.page.reload()
    assert review.text("#unsaved") == "2 not saved"
    review.download()
    assert review.text("#unsaved") == ""
    review.press("3")
    assert review.text("#unsaved") == "2 not saved"  # b and its copy
    review.press("u")
    assert review.text("#unsaved") == ""


def test_it_works_and_warns_when_the_browser_refuses_storage(page, report):
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('full') }")
    review = Review(page, report)
    review.press("2")
    expect(page.locator("#no-storage")).to_be_visible()
    assert changes(review) == {"a": "010"}


def test_search_filters_and_order(review):
    def names():
        return review.page.locator(".tile .name").all_text_contents()

    review.press("Shift+Digit2", "g")
    for choice, expected in {"pairs": ["a", "pair"], "nobody": ["Zoë", "void"]}.items():
        review.page.select_option("#filter", choice)
        assert names() == expected
    review.page.select_option("#filter", "unchecked")
    review.page.select_option("#order", "name")
    assert names() == ["b", "b copy", "pair", "void", "Zoë"]
    review.page.fill("#search", " zoe")
    review.press("Enter", "1")
    assert review.shown() == ("Zoë", "10")  # it stays in view, though it is no longer unchecked


def test_2000_photos_all_load_and_reopen_at_the_first_unchecked(page):
    review = Review(page, multiplied(write_report({"a": (3, 1)}), 2000))
    review.press(*["Enter"] * 100)
    page.reload()
    assert review.shown() == ("100.jpg", "---")
    review.press("g", "End")
    expect(page.get_by_title("1999.jpg")).to_be_in_viewport()
    expect(page.get_by_title("1999.jpg").locator("img")).to_have_js_property("naturalWidth", 120)
    assert page.locator(".tile").count() < 60
    page.evaluate("document.querySelector('#tiles').scrollTop = 0")
    expect(page.get_by_title("0.jpg", exact=True)).to_be_in_viewport()


def test_a_pair_and_a_missed_lead_on_a_touch_screen(new_page, report):
    page = new_page(**PHONE)
    review = Review(page, report)
    smallest = page.get_by_label("Person 3 is a lead")
    assert smallest.bounding_box()["width"] >= 44
    smallest.tap()
    assert review.shown() == ("a", "101")
    page.locator("#agree").tap()
    review.swipe(MISSED[:2], MISSED[2:])
    page.touchscreen.tap(*review.centre(MISSED))
    assert changes(review) == {"a": "101", "b": "0001", "b copy": "0001"}
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["viewport"]["width"]


@pytest.mark.parametrize("screen", [(390, 760), (640, 340)], ids=["upright", "sideways"])
def test_on_a_phone_the_photo_is_large_and_a_swipe_only_moves_on(new_page, report, screen):
    page = new_page(**PHONE | {"viewport": {"width": screen[0], "height": screen[1]}})
    review = Review(page, report)
    assert page.locator("#photo").bounding_box()["width"] > 270
    review.swipe((700, 350), (200, 420))
    assert review.shown()[0] == "b"
    assert changes(review) == {}


@pytest.mark.parametrize("seed", range(3))
def test_any_sequence_of_actions_saves_what_was_last_shown(review, seed):
    random, seen = Random(seed), {name: "-" * people for name, (people, _) in PHOTOS.items()}
    keys = [*"01234uu", "Shift+U", "Shift+Digit1", "Shift+Digit2", "Backspace", "End", "Home"]
    keys += ["ArrowRight", "ArrowRight", "ArrowLeft"]

    def note():
        name, flags = review.shown()
        seen.update({one: flags for one in PHOTOS if one.split()[0] == name.split()[0]})

    for _ in range(80):
        x, y, choice = random.randrange(650), random.randrange(450), random.random()
        if choice < 0.1:
            review.draw((x, y, x + 90, y + 120))
        elif choice < 0.2:
            review.page.mouse.click(*review.centre(random.choice(BOXES)))
        elif choice < 0.23:
            review.page.reload()
        elif choice < 0.3 and review.shown()[0] != "void":
            review.press("Enter", "ArrowLeft")
        else:
            review.press(random.choice(keys))
        if not review.page.locator("#viewer").is_visible():
            review.open("a")
        note()
    assert review.saved() == {name: flags for name, flags in seen.items() if flags}
