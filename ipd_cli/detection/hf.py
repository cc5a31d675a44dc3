"""Any object detector that the transformers library loads, named as hf:MODEL."""

from collections.abc import Sequence
from pathlib import Path

import torch
from PIL import Image

from ipd_cli.boxes import Boxes, as_boxes
from ipd_cli.choices import Kind
from ipd_cli.detection import wanted_classes
from ipd_cli.devices import reduced_precision
from ipd_cli.errors import IpdError
from ipd_cli.hub import hub_file

# DETR and YOLOS score by a softmax, and are far surer than the detectors that use sigmoids.
CONFIDENCE = {"detr": 0.8, "yolos": 0.8}
OTHER_CONFIDENCE = 0.4


class TransformersDetector:
    long_side = 1024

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
            self.model = transformers.AutoModelForObjectDetection.from_pretrained(
                folder, use_safetensors=True, **options
            ).to(device)
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0].rstrip(".")
            raise IpdError(f"hf:{name} does not load as an object detector: {cause}.") from error
        if self.processor.size.get("longest_edge"):
            # People who matter are not tiny, and this is under half the work of the usual 800.
            self.processor.size.shortest_edge, self.processor.size.longest_edge = 512, 853
        self.device = device
        self.confidence = CONFIDENCE.get(self.model.config.model_type, OTHER_CONFIDENCE)
        self.classes = torch.tensor(wanted_classes(self.model.config.id2label, kind, f"hf:{name}"))

    @torch.no_grad()
    def __call__(self, images: Sequence[Image.Image]) -> list[Boxes]:
        inputs = self.processor(list(images), return_tensors="pt").to(self.device)
        with reduced_precision(self.device):
            outputs = self.model(**inputs)
        outputs.logits, outputs.pred_boxes = outputs.logits.float(), outputs.pred_boxes.float()
        sizes = [(image.height, image.width) for image in images]
        people = []
        for found in self.processor.post_process_object_detection(outputs, self.confidence, sizes):
            wanted = torch.isin(found["labels"].cpu(), self.classes)
            surest_first = found["scores"].cpu()[wanted].argsort(descending=True)
            people.append(as_boxes(found["boxes"].cpu()[wanted][surest_first]))
        return people
