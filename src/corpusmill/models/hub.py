"""Finds a model's files: on disk, in the Hugging Face cache, or on the Hub."""

import re
from pathlib import Path

from corpusmill.errors import UsageError


def model_file(model: str, name: str, beside: bool = False) -> Path:
    """The file `name` of a Hub id or a folder. If `model` is itself a file: it, or with `beside` its neighbour."""
    path = Path(model).expanduser().absolute()
    if path.is_file() and not beside:
        return path
    if path.exists() or not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", model) or model.endswith(".json"):
        file = (path.parent if path.is_file() else path) / name
        if not file.is_file():
            raise UsageError(
                f"{file if path.is_dir() else model} does not exist. Give a Hub id, or a folder that holds {name}."
            )
        return file
    return _from_hub(model, name)


def _from_hub(model: str, name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        # The cached copy comes first: a run then needs no network, and a Hub update cannot change it.
        cached = try_to_load_from_cache(model, name)
        if cached is not None and not isinstance(cached, str):
            raise FileNotFoundError(f"the model has no {name}")
        return Path(cached or hf_hub_download(model, name))
    except Exception as error:  # The Hub client raises its own errors and those of its HTTP library.
        raise UsageError(
            f"Cannot get {name} of {model} from the Hugging Face Hub ({type(error).__name__}). Check the id and the "
            f"network, log in with `hf auth login` if the model is gated, or download it and give its folder."
        ) from None
