"""The first blocks of DINOv2, on a fixed token grid."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mirror_perception.models.pretrained import pretrained_weights

PATCH = 14
HEAD_WIDTH = 64
WIDTHS = {"small": 384, "base": 768, "large": 1024}


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width)
        self.projection = nn.Linear(width, width)
        self.attention_scale = nn.Parameter(torch.ones(width))
        self.mlp_norm = nn.LayerNorm(width, eps=1e-6)
        self.expand = nn.Linear(width, 4 * width)
        self.contract = nn.Linear(4 * width, width)
        self.mlp_scale = nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        qkv = self.qkv(self.attention_norm(tokens)).unflatten(-1, (3, -1, HEAD_WIDTH))
        query, key, value = qkv.permute(2, 0, 3, 1, 4).unbind()  # each B, heads, N, 64
        attended = F.scaled_dot_product_attention(query, key, value).transpose(1, 2).flatten(2)
        tokens = tokens + self.attention_scale * self.projection(attended)
        return tokens + self.mlp_scale * self.contract(F.gelu(self.expand(self.mlp_norm(tokens))))


class Backbone(nn.Module):
    def __init__(self, rows: int, columns: int, depth: int, size: str) -> None:
        super().__init__()
        self.size, width = size, WIDTHS[size]
        self.grid = (rows, columns)
        self.patches = nn.Conv2d(3, width, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, rows * columns, width))
        self.blocks = nn.ModuleList(Block(width) for _ in range(depth))

    def forward(self, image: Tensor) -> list[Tensor]:
        """B, 3, 14 rows, 14 columns -> each block's patch tokens, B, rows * columns, width."""
        tokens = self.patches(image).flatten(2).transpose(1, 2) + self.positions
        tokens = torch.cat([self.class_token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        outputs = []
        for block in self.blocks:
            tokens = block(tokens)
            outputs.append(tokens[:, 1:])
        return outputs

    def load_pretrained(self) -> None:
        """Download DINOv2 and take its first blocks, with positions resampled to our grid."""
        source = pretrained_weights(f"facebook/dinov2-{self.size}")
        positions = source["embeddings.position_embeddings"]
        square = positions[:, 1:].unflatten(1, (37, 37)).permute(0, 3, 1, 2)
        state = {
            "class_token": source["embeddings.cls_token"] + positions[:, :1],
            "positions": F.interpolate(square, self.grid, mode="bicubic").flatten(2).mT,
        }
        layers = {
            "attention_norm": ["norm1"],
            "qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
            "projection": ["attention.output.dense"],
            "mlp_norm": ["norm2"],
            "expand": ["mlp.fc1"],
            "contract": ["mlp.fc2"],
        }
        for kind in ("weight", "bias"):
            state[f"patches.{kind}"] = source[f"embeddings.patch_embeddings.projection.{kind}"]
        for index in range(len(self.blocks)):
            ours, theirs = f"blocks.{index}", f"encoder.layer.{index}"
            state[f"{ours}.attention_scale"] = source[f"{theirs}.layer_scale1.lambda1"]
            state[f"{ours}.mlp_scale"] = source[f"{theirs}.layer_scale2.lambda1"]
            for name, parts in layers.items():
                for kind in ("weight", "bias"):
                    stacked = [source[f"{theirs}.{part}.{kind}"] for part in parts]
                    state[f"{ours}.{name}.{kind}"] = torch.cat(stacked)
        self.load_state_dict(state)
