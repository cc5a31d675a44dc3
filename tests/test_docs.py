import re
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer
from PIL import Image

from ipd_cli.commands.app import app
from ipd_cli.dataset.recipes import load_recipe
from ipd_cli.training.config import make_config
from tests.helpers import TWO_MEN, sideways, write

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)
    assert found
    return found


@pytest.mark.parametrize(
    ("page", "product"), [("python.md", "portrait.jpg"), ("training.md", "runs/sharpened/state.pt")]
)
def test_python_examples_run(page, product, demo):
    shutil.copy(TWO_MEN, "photo.jpg")
    shutil.copytree(demo.folder, "datasets/demo")
    exec("\n".join(blocks(page, "python")), {})
    assert Path(product).is_file()


def test_toml_examples_load():
    write("datasets.toml", *blocks("datasets.md", "toml"))
    assert load_recipe("gala", {}).crawl == load_recipe("demo", {}).crawl  # it shows the defaults
    tuned, larger = (make_config(tomllib.loads(text)) for text in blocks("training.md", "toml"))
    assert (tuned.learning_rate, larger.network.backbone[:8]) == (0.0005, "vit_base")


def test_every_command_and_option_that_is_shown_exists():
    text = "\n".join(page.read_text("utf-8") for page in PAGES)
    commands = typer.main.get_command(app).commands
    lines = [shlex.split(line, comments=True) for line in re.findall("^ipd (.*)", text, re.M)]
    assert len(lines) > 20
    for name, *arguments in lines:
        commands[name].make_context(name, arguments)
    known = {flag for one in commands.values() for option in one.params for flag in option.opts}
    known |= {"--help", "--version", "--install-completion"}
    assert set(re.findall("`(--[a-z-]+)", text)) <= known


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        text = (page.parent / (file or page.name)).read_text("utf-8", "replace")  # or a picture
        headings = [
            title.lower().replace(" ", "-") for title in re.findall(r"^#+ (.*)", text, re.M)
        ]
        assert not heading or heading in headings


def test_the_array_example_works_on_a_photo_that_is_stored_sideways():
    sideways(Image.open(TWO_MEN), "photo.jpg")
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    assert names["pixels"].shape == (720, 1280, 3)
