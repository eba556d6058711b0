"""`mirror_sam`: a frozen SAM-B encoder under direction experts, calibrated by a depth token."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers.models.sam import modeling_sam as sam

from mirror_perception.detection.resampling import shrink
from mirror_perception.models.losses import primary_loss
from mirror_perception.models.mirror_sam.contrast import contrastive_loss
from mirror_perception.models.mirror_sam.decoder import Decoder
from mirror_perception.models.mirror_sam.depth import LayerFusion, calibration_loss
from mirror_perception.models.mirror_sam.experts import DirectionExperts
from mirror_perception.models.mirror_sam.prompts import Prompts
from mirror_perception.models.pretrained import pretrained_weights
from mirror_perception.models.streaming import Batch, Losses, StreamingModel

PRETRAINED = "facebook/sam-vit-base"
FUSED_LAYERS = (3, 6, 9, 12)
FUSED_CHANNELS = 96
EXPERT_WEIGHT, CONTRAST_WEIGHT = 0.1, 0.05


class MirrorSam(StreamingModel):
    name = "mirror_sam"
    feature_shape = (1, 1, 1)  # it remembers nothing
    learns_depth = True

    def __init__(
        self, size: int = 512, rank: int = 32, width: int = 768, pretrained: str = PRETRAINED
    ) -> None:
        super().__init__()
        self.options = {"size": size, "rank": rank, "width": width, "pretrained": pretrained}
        self.frame_size = (size, size)
        shape = {
            "image_size": size,
            "hidden_size": width,
            "mlp_dim": 4 * width,
            "num_attention_heads": width // 64,
        }
        config = sam.SamVisionConfig.from_dict(shape, attn_implementation="sdpa")
        self.backbone = sam.SamVisionEncoder(config)
        self.experts = nn.ModuleList(DirectionExperts(width, rank) for _ in self.backbone.layers)
        self.fusion = LayerFusion(width, FUSED_CHANNELS, len(FUSED_LAYERS))
        self.decoder = Decoder(FUSED_CHANNELS)

    def encode(self, image: Tensor) -> tuple[Tensor, list[Tensor], Tensor | float]:
        """SAM's embedding, each layer's tokens, and the experts' mean penalty."""
        tokens = self.backbone.patch_embed(image) + self.backbone.pos_embed
        layers, penalty = [], 0.0
        with image.device:  # SAM's layers make index tensors as they go
            for layer, experts in zip(self.backbone.layers, self.experts, strict=True):
                tokens, layer_penalty = experts(layer(tokens))
                layers.append(tokens)
                penalty = penalty + layer_penalty / len(self.experts)
        return self.backbone.neck(tokens), layers, penalty

    def predict(self, frame: Tensor, prompts: Prompts | None = None) -> tuple[Tensor, Tensor, Tensor | float]:
        """Mask and depth logits as two channels, the decoder's features, and the experts' penalty."""
        embedding, layers, penalty = self.encode(self.normalise(frame))
        fused = self.fusion([layers[number - 1] for number in FUSED_LAYERS])
        maps, pixels = self.decoder(embedding, fused, prompts)
        return maps, pixels, penalty

    @torch.no_grad()
    def segment(
        self, rgb: NDArray, points: Sequence[Sequence[float]] = (), box: Sequence[float] | None = None
    ) -> NDArray:
        """A boolean mask. Points are x, y and a box is left, top, right, bottom, in the image's pixels."""
        height, width = rgb.shape[:2]
        device, (places, kinds) = self.pixel_mean.device, Prompts.of(points, box)
        prompts = Prompts((places / torch.tensor([width, height])).to(device), kinds.to(device))
        frame = torch.from_numpy(shrink(rgb, self.frame_size)[None]).to(device)
        logits = F.interpolate(self.predict(frame, prompts)[0], (height, width), mode="bilinear")
        return (logits[0, 0] > 0).cpu().numpy()

    def forward(self, frame: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        return self.predict(frame)[0][:, :1], memory[:, 0] * 0

    def losses(self, batch: Batch) -> Losses:
        """Eq. 19."""
        masks = batch.masks[:, :1]
        maps, pixels, penalty = self.predict(batch.frames[:, 0], Prompts.drawn_from(masks[:, 0]))
        logits, depth_logits = maps.split(1, dim=1)
        others = EXPERT_WEIGHT * penalty + CONTRAST_WEIGHT * contrastive_loss(pixels, logits, masks)
        depths = torch.zeros_like(masks) if batch.depths is None else batch.depths
        return Losses(
            primary_loss(logits, masks), others + calibration_loss(logits, depth_logits, masks, depths)
        )

    def learning_rate_factor(self, parameter_name: str, backbone_rate: float) -> float:
        return {"backbone": 0.0, "decoder": 0.3}.get(parameter_name.partition(".")[0], 1.0)

    def load_pretrained(self) -> None:
        """SAM's positions are resampled from 1024 pixels to our size."""
        source = pretrained_weights(self.options["pretrained"])
        state = {}
        for name, ours in self.backbone.state_dict().items():
            theirs = source[f"vision_encoder.{name}"]
            if name == "pos_embed":
                theirs = F.interpolate(theirs.movedim(3, 1), ours.shape[1:3], mode="bicubic").movedim(1, 3)
            elif "rel_pos" in name:
                theirs = F.interpolate(theirs.T[None], len(ours), mode="linear")[0].T
            state[name] = theirs
        self.backbone.load_state_dict(state)
        self.decoder.load_sam(source)
