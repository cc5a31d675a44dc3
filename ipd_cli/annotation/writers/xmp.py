"""Sidecars that tell photo libraries where the faces, the leads and the crops are."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ipd_cli.annotation.pipeline import Result, attempt
from ipd_cli.annotation.writers import PictureFolder
from ipd_cli.boxes import SIDEWAYS, as_boxes, clip, rescale, to_cxcywh, to_xywh, turn_upright
from ipd_cli.inference.prediction import Box, Prediction
from ipd_cli.media.discovery import is_raw
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.metadata import read_metadata
from ipd_cli.media.xmp import Translatable, Value, as_packet, element

VOCABULARY = "http://cv.iptc.org/newscodes"
UNDONE_BY = {6: 8, 8: 6}  # the other orientations undo themselves


@dataclass(frozen=True)
class XmpWriter:
    folder: PictureFolder

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        return map(partial(attempt, self._write), results)

    def _write(self, result: Result) -> Result:
        if result.prediction is None or result.time is not None:
            return result
        source, files = result.input, {}
        packet = sidecar(result.prediction, result.crops, read_metadata(source.path).orientation)
        names = {"xmp": Path(f"{source.name}.xmp")}  # for darktable and digiKam
        if is_raw(source.path) or source.has_raw:
            names["xmp for Lightroom"] = Path(source.name).with_suffix(".xmp")
        for use, name in names.items():
            files[use] = self.folder.add(
                source, "xmp" / name, sha256_of(packet), lambda file: file.write_bytes(packet)
            )
        return replace(result, files=result.files | files)


def sidecar(prediction: Prediction, crops: Mapping[str, Box], orientation: int) -> bytes:
    """Both standards measure in fractions of the pixels as stored, before their orientation."""

    def stored(box: Box) -> Box:
        fractions = clip(rescale(as_boxes(box), prediction.size, (1, 1)), (1, 1))
        return turn_upright(fractions, (1, 1), UNDONE_BY.get(orientation, orientation))[0].tolist()

    faces: list[Value] = [
        _face(stored(person.face), "Lead" if person.important else f"Rank {rank}")
        for rank, person in enumerate(prediction.people, 1)
        if person.face
    ]
    regions: list[Value] = [
        _region(stored(lead.body or lead.box), f"lead-{number}", "Lead", "mainSubjectArea")
        | {"Iptc4xmpExt:rCtype": [_term("imageregiontype/human")]}
        for number, lead in enumerate(prediction.leads, 1)
    ]
    for number, (name, crop) in enumerate(crops.items(), 1):
        regions.append(_region(stored(crop), f"crop-{number}", name, "recomCropping"))

    width, height = prediction.size[:: -1 if orientation in SIDEWAYS else 1]
    size: Value = {"stDim:w": width, "stDim:h": height, "stDim:unit": "pixel"}
    elements = [element("tiff:Orientation", orientation)]
    if faces:
        listed: Value = {"mwg-rs:AppliedToDimensions": size, "mwg-rs:RegionList": faces}
        elements.append(element("mwg-rs:Regions", listed))
    if regions:
        elements.append(element("Iptc4xmpExt:ImageRegion", regions))
    return as_packet(elements)


def _face(box: Box, description: str) -> Value:
    """By its centre. It has no name, which libraries would take for that of a person."""
    numbers = to_cxcywh(as_boxes(box))[0].round(6).tolist()
    area = {f"stArea:{key}": f"{number:f}" for key, number in zip("xywh", numbers, strict=True)}
    return {
        "mwg-rs:Type": "Face",
        "mwg-rs:Description": description,
        "mwg-rs:Area": area | {"stArea:unit": "normalized"},
    }


def _region(box: Box, identifier: str, name: str, role: str) -> dict[str, Value]:
    """By its top left corner."""
    numbers = to_xywh(as_boxes(box))[0].tolist()
    boundary = {f"Iptc4xmpExt:rb{key}": f"{n:f}" for key, n in zip("XYWH", numbers, strict=True)}
    boundary |= {"Iptc4xmpExt:rbShape": "rectangle", "Iptc4xmpExt:rbUnit": "relative"}
    return {
        "Iptc4xmpExt:RegionBoundary": boundary,
        "Iptc4xmpExt:rId": identifier,
        "Iptc4xmpExt:Name": Translatable(name),
        "Iptc4xmpExt:rRole": [_term(f"imageregionrole/{role}")],
    }


def _term(path: str) -> Value:
    return {"xmp:Identifier": [f"{VOCABULARY}/{path}"]}
