"""Any object detector that the transformers library loads, named as hf:MODEL."""

from collections.abc import Sequence
from pathlib import Path

import torch

from ipd_cli.detection import tidy, wanted_classes
from ipd_cli.errors import IpdError
from ipd_cli.media.image import Photo, shrink
from ipd_cli.model.hub import hub_file
from ipd_cli.model.people import People
from ipd_cli.types import Kind
from ipd_cli.utils.device import reduced_precision

LONG_SIDE = 1024  # pixels
# DETR and YOLOS score by a softmax, and are far surer than the detectors that use sigmoids.
CONFIDENCE = {"detr": 0.8, "yolos": 0.8}
OTHER_CONFIDENCE = 0.4


class TransformersDetector:
    def __init__(self, name: str, kind: Kind, device: torch.device) -> None:
        try:
            import transformers
        except ImportError as error:
            raise IpdError(f"hf:{name} needs one more library: pip install transformers") from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        folder = Path(name)
        if not folder.is_dir():
            folder = hub_file(name, "config.json").parent  # which is named after its commit
            for filename in ("preprocessor_config.json", "model.safetensors"):
                hub_file(f"{name.partition('@')[0]}@{folder.name}", filename)
        options = {"local_files_only": True, "trust_remote_code": False}
        try:
            self.processor = transformers.AutoImageProcessor.from_pretrained(folder, **options)
            load = transformers.AutoModelForObjectDetection.from_pretrained
            self.model = load(folder, use_safetensors=True, **options).to(device)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise IpdError(f"hf:{name} does not load as an object detector: {cause}.") from error
        if self.processor.size.get("longest_edge"):
            # People who matter are not tiny, and this is under half the work of the usual 800.
            self.processor.size.shortest_edge, self.processor.size.longest_edge = 512, 853
        self.kind, self.device = kind, device
        self.confidence = CONFIDENCE.get(self.model.config.model_type, OTHER_CONFIDENCE)
        self.classes = torch.tensor(wanted_classes(self.model.config.id2label, kind, f"hf:{name}"))

    @torch.no_grad()
    def __call__(self, photos: Sequence[Photo]) -> list[People]:
        images = [shrink(photo.image, LONG_SIDE) for photo in photos]
        inputs = self.processor(images, return_tensors="pt").to(self.device)
        with reduced_precision(self.device):
            outputs = self.model(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        sizes = [(image.height, image.width) for image in images]
        results = self.processor.post_process_object_detection(outputs, self.confidence, sizes)
        people = []
        for photo, found in zip(photos, results, strict=True):
            wanted = torch.isin(found["labels"].cpu(), self.classes)
            boxes, confidences = (found[key].cpu()[wanted].numpy() for key in ("boxes", "scores"))
            people.append(
                tidy(People.of(boxes, self.kind, confidences), images[0].size, photo.size)
            )
        return people
