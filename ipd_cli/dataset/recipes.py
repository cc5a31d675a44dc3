"""How a dataset is made. Flags override ./datasets.toml, which overrides the packaged one."""

from dataclasses import dataclass, field
from os.path import expanduser
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ipd_cli.errors import UsageError
from ipd_cli.types import Kind, Split
from ipd_cli.utils.schema import Strict, parse, read_toml

PACKAGED = Path(__file__).with_name("datasets.toml")
LOCAL = Path("datasets.toml")
SHARES: dict[Split, float] = {"train": 70, "val": 15, "test": 15}
SOURCES = {"release", "images", "labels", "urls", "videos", "synthetic"}

Place = Annotated[Path, AfterValidator(lambda path: Path(expanduser(path)))]  # noqa: PTH111


@dataclass(frozen=True)
class Crawl(Strict):
    connections: PositiveInt = 64
    per_host: PositiveInt = 4
    retries: NonNegativeInt = 3
    max_megabytes: PositiveFloat = 100  # of one download
    max_seconds: PositiveFloat = 60  # for one request, or one wait that a site asks for


@dataclass(frozen=True)
class Recipe(Strict):
    people: Kind
    release: Place | None = None  # --from
    images: Place | None = None
    labels: Place | None = None
    urls: Place | None = None
    videos: Place | None = None
    synthetic: NonNegativeInt = 0  # how many pictures to draw
    detector: str | None = None
    min_people: PositiveInt = 2  # that the detector must find in an unlabelled photo
    every: PositiveFloat = 1  # seconds between a video's frames
    crawl: Crawl = field(default_factory=Crawl)
    split: dict[Split, NonNegativeFloat] = field(default_factory=SHARES.copy)
    seed: NonNegativeInt = 0
    resplit: bool = False  # ignore the splits of MS or NCAA, as EMS and ENCAA do
    published: dict[str, int] = field(default_factory=dict)  # the official counts, to compare with
    download: str = ""  # where to get the release
    terms: str = ""

    @property
    def sources(self) -> dict[str, str]:
        return {name: str(value) for name, value in vars(self).items() if isinstance(value, Path)}


def load_recipe(name: str, flags: dict[str, Any]) -> Recipe:
    known = read_toml(PACKAGED)
    local = read_toml(LOCAL) if LOCAL.is_file() else {}
    given = {key: value for key, value in flags.items() if value is not None}
    if not isinstance(local.get(name, {}), dict):
        raise UsageError(f"{LOCAL}: {name} should be a table, headed [{name}].")
    packaged = known.get(name, {})
    if "urls" in packaged:
        packaged["urls"] = PACKAGED.with_name(packaged["urls"])
    values = packaged | local.get(name, {}) | given
    if not values.keys() & SOURCES:
        raise UsageError(
            f"Say where the photos of {name} are with --images, --urls, --videos or --from, "
            f"or name a recipe: {', '.join(known)}."
        )
    if "people" not in values:
        raise UsageError("Say what the boxes show: --people faces or --people bodies.")
    recipe = parse(Recipe, values, f"{LOCAL}, [{name}]" if name in local else name)
    if not recipe.split.get("train"):
        raise UsageError(f"{LOCAL}, [{name}]: split needs a share for train.")
    return recipe
