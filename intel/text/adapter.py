"""An adapter is one safetensors file. Its header names the encoder that it adapts, which is downloaded once."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from ...core.errors import RingfenceError, Unavailable
from ...core.home import Home, require_format

FORMAT = 1
SHIPPED = Path(__file__).with_name("shipped") / "adapter.safetensors"
_ENCODER_FILES = ["config.json", "model.safetensors", "tokenizer.json"]


class About(NamedTuple):
    encoder: str
    techniques: list[str]
    known: dict[str, str]  # the types of names that it was taught, in lower case

    def header(self) -> dict[str, str]:
        lists = {"techniques": " ".join(self.techniques), "known": json.dumps(self.known, sort_keys=True)}
        return {"format": str(FORMAT), "encoder": self.encoder, **lists}


def own_adapter(home: Home) -> Path:
    return home.path / "intel" / "adapter.safetensors"


def adapter_for(home: Home) -> Path:
    return own_adapter(home) if own_adapter(home).exists() else SHIPPED


def about(adapter: Path) -> About:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(adapter, "np") as file:
            header = file.metadata()
    except SafetensorError as error:
        raise RingfenceError(f"{adapter} is damaged: {error}") from None
    require_format(str(adapter), int(header["format"]), FORMAT)
    return About(header["encoder"], header["techniques"].split(), json.loads(header["known"]))


def encoder_folder(name: str) -> Path:
    """Nothing is asked of the hub once the files are here."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        files: list[Any] = [
            try_to_load_from_cache(name, file) or hf_hub_download(name, file) for file in _ENCODER_FILES
        ]
    except Exception as error:
        raise Unavailable(f"The text encoder {name} could not be downloaded: {error}") from None
    return Path(files[0]).parent


def load_tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json"))
