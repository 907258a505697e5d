"""Gets Whisper's weights as OpenAI publishes them, and converts them once for CTranslate2.

CTranslate2's own converter needs PyTorch, which is larger than all the rest together.
"""

import fcntl
import hashlib
import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer

_COPIED = ("tokenizer.json", "preprocessor_config.json")
_PUBLISHED = ("config.json", "generation_config.json", *_COPIED, "model.safetensors")
_SECONDS_PER_TIMESTAMP = 0.02


def converted(model: str, models_dir: Path) -> Path:
    """The folder for `model`: "owner/name@revision" on the hub, or a folder in either format."""
    given = Path(model)
    if given.is_absolute():
        # Without this file, faster-whisper would go to the hub for one.
        edition = (given / "tokenizer.json").stat().st_mtime_ns
        if (given / "model.bin").exists():
            return given
        model += f"@{edition}"
    folder = models_dir / f"whisper-{hashlib.sha256(model.encode()).hexdigest()[:12]}"
    if not folder.exists():
        models_dir.mkdir(parents=True, exist_ok=True)
        with (models_dir / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.exists():
                workspace = folder.with_suffix(".unfinished")
                published = given if given.is_absolute() else _download(model, workspace)
                _convert(published, workspace / "converted")
                (workspace / "converted").rename(folder)
                shutil.rmtree(workspace)
    return folder


def _download(model: str, folder: Path) -> Path:
    name, _, revision = model.partition("@")
    for file in _PUBLISHED:
        hf_hub_download(name, file, revision=revision, local_dir=folder)
    return folder


def _convert(published: Path, target: Path) -> None:
    config, generation = (json.loads((published / name).read_bytes()) for name in _PUBLISHED[:2])
    sides = ("encoder_layers", "encoder_attention_heads", "decoder_layers")
    spec = WhisperSpec(*(config[name] for name in (*sides, "decoder_attention_heads")))
    _Weights(published / "model.safetensors").fill(spec)

    ids = Tokenizer.from_file(str(published / "tokenizer.json")).get_vocab()
    tokens = sorted(ids, key=ids.get)
    missing = range(config["vocab_size"] - len(tokens))
    spec.register_vocabulary(tokens + [f"<|{n * _SECONDS_PER_TIMESTAMP:.2f}|>" for n in missing])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.config.lang_ids = sorted(generation.get("lang_to_id", {}).values())

    spec.validate()
    spec.optimize(quantization="int8")
    target.mkdir(parents=True, exist_ok=True)
    spec.save(str(target))
    for name in _COPIED:
        shutil.copyfile(published / name, target / name)


class _Weights:
    def __init__(self, file: Path) -> None:
        self._tensors = load_file(file)

    def fill(self, spec: Any) -> None:
        encoder, decoder = spec.encoder, spec.decoder
        self._linear(encoder.conv1, "encoder.conv1")
        self._linear(encoder.conv2, "encoder.conv2")
        decoder.embeddings.weight = decoder.projection.weight = self._get(
            "decoder.embed_tokens.weight"
        )
        for side, name in (encoder, "encoder"), (decoder, "decoder"):
            side.position_encodings.encodings = self._get(f"{name}.embed_positions.weight")
            self._norm(side.layer_norm, f"{name}.layer_norm")
            for number, layer in enumerate(side.layer):
                prefix = f"{name}.layers.{number}"
                self._attention(layer.self_attention, f"{prefix}.self_attn", "qkv")
                if side is decoder:
                    self._attention(layer.attention, f"{prefix}.encoder_attn", "q", "kv")
                self._norm(layer.ffn.layer_norm, f"{prefix}.final_layer_norm")
                self._linear(layer.ffn.linear_0, f"{prefix}.fc1")
                self._linear(layer.ffn.linear_1, f"{prefix}.fc2")

    def _attention(self, spec: Any, name: str, *fused: str) -> None:
        self._norm(spec.layer_norm, f"{name}_layer_norm")
        for linear, parts in zip(spec.linear, (*fused, ["out"]), strict=True):
            self._linear(linear, *(f"{name}.{part}_proj" for part in parts))

    def _linear(self, spec: Any, *names: str) -> None:
        weights = [self._get(f"{name}.weight") for name in names]
        # The projections of keys have no bias.
        biases = [
            np.zeros(len(weight), weight.dtype) if "k_proj" in name else self._get(f"{name}.bias")
            for name, weight in zip(names, weights, strict=True)
        ]
        spec.weight, spec.bias = np.concatenate(weights), np.concatenate(biases)

    def _norm(self, spec: Any, name: str) -> None:
        spec.gamma, spec.beta = self._get(f"{name}.weight"), self._get(f"{name}.bias")

    def _get(self, name: str) -> Any:
        return self._tensors[f"model.{name}"]
