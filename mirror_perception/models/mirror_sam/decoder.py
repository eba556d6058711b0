"""SAM's mask decoder, with one mask token and MirrorSAM's depth token."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from transformers.models.sam import modeling_sam as sam

from mirror_perception.models.mirror_sam.prompts import ABSENT, Prompts, encode_places

WIDTH = 256
PIXEL_CHANNELS = 32


def _upscaler(inputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.ConvTranspose2d(inputs, 2 * PIXEL_CHANNELS, 2, 2),
        sam.SamLayerNorm(2 * PIXEL_CHANNELS, data_format="channels_first"),
        nn.GELU(),
        nn.ConvTranspose2d(2 * PIXEL_CHANNELS, PIXEL_CHANNELS, 2, 2),
    )


class Decoder(nn.Module):
    frequencies: Tensor

    def __init__(self, fused_channels: int) -> None:
        super().__init__()
        self.register_buffer("frequencies", torch.randn(2, WIDTH // 2))
        self.output_tokens = nn.Parameter(torch.randn(2, WIDTH))  # mask, depth
        self.prompt_kinds = nn.Parameter(torch.randn(ABSENT + 1, WIDTH))
        self.dense_prompt = nn.Parameter(torch.zeros(WIDTH, 1, 1))
        self.transformer = sam.SamTwoWayTransformer(
            sam.SamMaskDecoderConfig.from_dict({}, attn_implementation="eager")
        )
        self.upscale, self.upscale_fused = _upscaler(WIDTH), _upscaler(fused_channels)
        self.heads = nn.ModuleList(sam.SamFeedForward(WIDTH, WIDTH, PIXEL_CHANNELS, 3) for _ in range(2))

    def forward(self, embedding: Tensor, fused: Tensor, prompts: Prompts | None) -> tuple[Tensor, Tensor]:
        """Mask and depth logits, B, 2, 4h, 4w, and the paper's F_out."""
        count, _, side, _ = embedding.shape
        if prompts is None:
            asked = self.prompt_kinds[ABSENT].expand(count, 3, -1)
        else:
            given = (prompts.kinds != ABSENT)[..., None]
            asked = self.prompt_kinds[prompts.kinds] + given * encode_places(prompts.places, self.frequencies)
        tokens = torch.cat([self.output_tokens.expand(count, -1, -1), asked], dim=1)
        axis = ((torch.arange(side, device=embedding.device) + 0.5) / side).expand(side, side)
        positions = encode_places(torch.stack([axis, axis.T], dim=2), self.frequencies).permute(2, 0, 1)
        tokens, cells = self.transformer(
            tokens[:, None], embedding + self.dense_prompt, positions[None], None
        )
        pixels = F.gelu(self.upscale(cells[:, 0].mT.reshape(embedding.shape))) + self.upscale_fused(fused)
        readers = torch.stack([head(tokens[:, 0, index]) for index, head in enumerate(self.heads)], dim=1)
        return (readers @ pixels.flatten(2)).unflatten(2, pixels.shape[2:]), pixels

    def load_sam(self, source: dict[str, Tensor]) -> None:
        """The depth token and its head start as copies of the mask's."""
        kinds = [*(f"point_embed.{kind}" for kind in range(ABSENT)), "not_a_point_embed"]
        state = self.state_dict() | {
            "frequencies": source["shared_image_embedding.positional_embedding"],
            "output_tokens": source["mask_decoder.mask_tokens.weight"][[0, 0]],
            "prompt_kinds": torch.cat([source[f"prompt_encoder.{kind}.weight"] for kind in kinds]),
            "dense_prompt": source["prompt_encoder.no_mask_embed.weight"].reshape(WIDTH, 1, 1),
        }
        renamed = {
            "transformer.": "transformer.",
            "upscale.0.": "upscale_conv1.",
            "upscale.1.": "upscale_layer_norm.",
            "upscale.3.": "upscale_conv2.",
            "heads.0.": "output_hypernetworks_mlps.0.",
            "heads.1.": "output_hypernetworks_mlps.0.",
        }
        for ours, theirs in renamed.items():
            for name in (name for name in state if name.startswith(ours)):
                state[name] = source[f"mask_decoder.{theirs}{name.removeprefix(ours)}"]
        for kind in ("weight", "bias"):  # so that the fused layers do not drown SAM's features at first
            state[f"upscale_fused.3.{kind}"] = torch.zeros_like(state[f"upscale_fused.3.{kind}"])
        self.load_state_dict(state)
