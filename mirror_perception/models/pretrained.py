"""Published weights, by their name on the Hugging Face hub or from a folder."""

from pathlib import Path

from safetensors.torch import load_file
from torch import Tensor

from mirror_perception.errors import InputError

FILE_NAME = "model.safetensors"


def pretrained_weights(source: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download

    if (local := Path(source).expanduser() / FILE_NAME).is_file():
        return load_file(local)
    try:
        return load_file(hf_hub_download(source, FILE_NAME))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot download {source}: {str(error).splitlines()[0]}") from error
