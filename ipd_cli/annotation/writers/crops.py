"""Each --crop: its rectangle in every result, and its file for each photo."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path

from PIL import Image

from ipd_cli.annotation.pipeline import Result, attempt
from ipd_cli.annotation.writers import PictureFolder, output_name
from ipd_cli.media.hashing import sha256_of
from ipd_cli.media.image import as_jpeg, open_photo
from ipd_cli.media.metadata import read_metadata
from ipd_cli.render.crop import Shape, leads_that_fit
from ipd_cli.types import Framing
from ipd_cli.utils.parallel import prefetch_map


@dataclass(frozen=True)
class CropWriter:
    folder: PictureFolder
    shapes: Sequence[Shape]
    framing: Framing

    def __call__(self, results: Iterable[Result]) -> Iterator[Result]:
        return prefetch_map(partial(attempt, self._write), results)

    def _write(self, result: Result) -> Result:
        if not (prediction := result.prediction):
            return result
        framing: Framing = self.framing if result.time is None else "wide"
        crops = {shape.text: prediction.crop_box(shape.ratio, framing) for shape in self.shapes}
        leads = len(prediction.leads)
        split = [s.text for s in self.shapes if leads_that_fit(prediction, s.ratio) < leads]
        result = replace(result, crops=crops, split_pair=split)
        if result.time is not None:  # `VideoWriter` crops the whole video
            return result

        source, metadata = result.input, read_metadata(result.input.path)
        original = cache(lambda: open_photo(source.path, at_least=None).image)

        def write(shape: Shape, file: Path) -> None:
            crop = original().crop(crops[shape.text])
            if shape.pixels:
                crop = crop.resize(shape.pixels, Image.Resampling.LANCZOS, reducing_gap=3)
            file.write_bytes(as_jpeg(crop, 95, **metadata.jpeg_options))

        files, enlarged = {}, 0
        for shape in self.shapes:
            name = Path("crops", shape.folder, output_name(source, ".jpg", ".jpeg"))
            x1, _, x2, _ = box = crops[shape.text]
            key = sha256_of(result.sha256, box, shape.pixels, metadata)
            files[f"crop_{shape.folder}"] = self.folder.add(
                source, name, key, partial(write, shape)
            )
            enlarged += bool(shape.pixels and shape.pixels[0] > x2 - x1)
        replaced = len(self.folder.replaced.intersection(files.values()))
        return replace(result, files=result.files | files, enlarged=enlarged, replaced=replaced)
