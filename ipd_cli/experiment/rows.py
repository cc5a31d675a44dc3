"""Each row of the paper's tables, as settings of the one objective."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ipd_cli.errors import UsageError
from ipd_cli.training.config import Settings, read_settings
from ipd_cli.types import Kind

RATIOS = (0.33, 0.66, 1.0)
BASELINE = "supervised"
PUBLISHED_SET: dict[Kind, str] = {"faces": "EMS", "bodies": "ENCAA"}


@dataclass(frozen=True)
class Variant:
    name: str
    settings: Settings = field(hash=False)
    published: tuple[float, ...] = ()  # mAP on EMS at the three RATIOS, then on ENCAA

    @property
    def all_settings(self) -> Settings:
        """A row of the paper is what its name says, whatever settings all the rows share."""
        plain = {"method": "ranks", "scorer": "softmax", "ranks": True, "isw": True, "ew": True}
        return (plain if self.published else {}) | self.settings

    def published_at(self, kind: Kind, ratio: float) -> float | None:
        if not self.published or ratio not in RATIOS:
            return None
        return (self.published[:3] if kind == "faces" else self.published[3:])[RATIOS.index(ratio)]


_NO_EW = {"ew": False}
_NO_WEIGHTS = {"isw": False, "ew": False}
_LP = {"scorer": "label-propagation"}
_MT = {"scorer": "mean-teacher"}

# fmt: off
ROWS = {row.name: row for row in (
    Variant("supervised", {"method": "supervised"}, (83.36, 85.97, 88.48, 84.60, 88.21, 89.75)),
    Variant("pseudo-label", {"method": "pseudo-label"}, (83.37, 85.35, 88.57, 85.70, 88.43, 90.56)),
    Variant("label-propagation", {"method": "label-propagation"},
        (82.34, 86.33, 86.66, 85.36, 88.61, 90.18)),
    Variant("mean-teacher", {"method": "mean-teacher"}, (84.50, 86.29, 87.55, 83.33, 84.66, 87.55)),
    Variant("no-ranks-isw-ew", _NO_WEIGHTS | {"ranks": False},
        (83.70, 86.81, 87.67, 84.35, 87.66, 89.93)),
    Variant("ranks-no-isw-ew", _NO_WEIGHTS, (85.55, 87.25, 88.53, 87.13, 90.53, 91.49)),
    Variant("ranks-no-ew", _NO_EW, (86.34, 87.45, 89.67, 87.68, 90.60, 92.00)),
    Variant("ranks", {}, (87.81, 88.44, 89.79, 88.75, 90.86, 92.03)),
    Variant("ranks-lp-no-isw-ew", _LP | _NO_WEIGHTS, (86.68, 87.47, 88.41, 88.50, 90.59, 91.51)),
    Variant("ranks-lp-no-ew", _LP | _NO_EW, (86.88, 87.92, 89.38, 88.82, 90.98, 91.92)),
    Variant("ranks-lp", _LP, (87.51, 88.10, 89.65, 88.95, 91.06, 91.98)),
    Variant("ranks-mt-no-isw-ew", _MT | _NO_WEIGHTS, (86.11, 87.77, 88.93, 88.38, 90.35, 91.16)),
    Variant("ranks-mt-no-ew", _MT | _NO_EW, (86.59, 88.29, 89.49, 88.95, 90.63, 91.37)),
    Variant("ranks-mt", _MT, (87.23, 88.56, 90.72, 88.97, 90.93, 91.62)),
)}

TABLES = {
    1: ("Related methods", ("pseudo-label", "label-propagation", "mean-teacher", "ranks")),
    2: ("Ablation", ("no-ranks-isw-ew", "ranks-no-isw-ew", "ranks-no-ew", "ranks")),
    3: ("Scorers", ("ranks-lp", "ranks-mt", "ranks")),
    4: ("Ablation of each scorer", (
        "label-propagation", "ranks-lp-no-isw-ew", "ranks-lp-no-ew", "ranks-lp",
        "mean-teacher", "ranks-mt-no-isw-ew", "ranks-mt-no-ew", "ranks-mt",
    )),
}
# fmt: on


@dataclass(frozen=True)
class Comparison:
    filename: str
    title: str
    rows: tuple[Variant, ...]  # the baseline comes first, since the others are paired with it


def choose_tables(numbers: Sequence[int], compared: Sequence[str]) -> list[Comparison]:
    """A table of any compared rows, and the paper's tables; all four if nothing is named."""
    tables = []
    if compared:
        rows = tuple(map(_row, dict.fromkeys([BASELINE, *compared])))
        if len({row.name for row in rows}) < len(rows):
            raise UsageError("Two files given to --compare have the same name. Rename one.")
        tables.append(Comparison("comparison", "Comparison", rows))
    for number in numbers if numbers or compared else TABLES:
        title, names = TABLES[number]
        rows = tuple(ROWS[name] for name in (BASELINE, *names))
        tables.append(Comparison(f"table-{number}", f"Table {number}. {title}", rows))
    return tables


def _row(name: str) -> Variant:
    if name in ROWS:
        return ROWS[name]
    if Path(name).suffix != ".toml" or Path(name).stem in ROWS:
        raise UsageError(f"--compare takes a .toml file of another name, or: {', '.join(ROWS)}.")
    return Variant(Path(name).stem, read_settings(Path(name)))
