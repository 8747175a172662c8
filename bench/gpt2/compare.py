"""Compares the gpt2 example with PyTorch on an NVIDIA GPU: first its tokens, and then its speed.

Usage: python3 bench/gpt2/compare.py target/release/examples/gpt2

It needs torch, transformers, safetensors and tokenizers, and downloads nothing. The model has GPT-2's
shape and seeded weights, in an f32 file as the real one is. Each word of its tokenizer is a token's number.
"""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import pytorch
import torch
from safetensors.torch import save_file
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel

PROMPT = [464, 3139, 286, 4881, 318, 257, 1748, 326]
# How far below the best logit a chosen token's may be. Rounding decides between near ties.
TOLERANCES = {"f32": 0.001, "f16": 0.05}


class Run(NamedTuple):
    tokens: list[int]
    rate: float
    first_token: float
    load: float
    weights: float


def write_model(folder: Path) -> GPT2LMHeadModel:
    config = GPT2Config(eos_token_id=None)
    with torch.device("cuda"):
        model = GPT2LMHeadModel(config).eval()
    torch.manual_seed(1)
    # With transformers' own initial values, the text is one token over and over.
    for name, tensor in model.transformer.named_parameters():
        tensor.normal_(float("ln_" in name and name.endswith("weight")), 0.1 if name.startswith("w") else 0.04)
    save_file(model.transformer.state_dict(), folder / "model.safetensors")
    config.to_json_file(folder / "config.json", use_diff=False)
    tokenizer = Tokenizer(models.WordLevel({str(token): token for token in range(config.vocab_size)}, unk_token="0"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    return model


def run(command: list[str], count: int) -> Run:
    start = time.perf_counter()
    on_gpu = os.environ | {"GPU_RT_DEVICE": "cuda:0"}
    with subprocess.Popen(command, env=on_gpu, stdout=subprocess.PIPE, stderr=subprocess.PIPE, bufsize=0) as process:
        assert process.stdout
        text = process.stdout.read(1)
        first_token = time.perf_counter() - start
        rest, log = process.communicate()
    figures = re.search(r"load: (\S+) s, of which (\S+) s.* tokens in (\S+) s.* at (\S+) tokens/s", log.decode(), re.DOTALL)
    tokens = [int(word) for word in (text + rest).split()]
    if process.returncode or not figures or len(tokens) != count:
        sys.exit(f"{command[:2]} failed:\n{log.decode()}")
    load, weights, prompt, rate = map(float, figures.groups())
    return Run(tokens, rate, first_token, load + prompt, weights)


def check(model: GPT2LMHeadModel, who: str, precision: str, prompt: list[int], tokens: list[int]) -> None:
    """Has transformers, in f32, judge each token after those that came before it."""
    text = torch.tensor(prompt + tokens, device="cuda")
    logits = model(text[None]).logits[0, len(prompt) - 1 : -1]
    gaps = logits.max(-1).values - logits.gather(-1, text[len(prompt) :, None])[:, 0]
    print(
        f"{who}, {precision}, after {len(prompt)} tokens: {int((gaps == 0).sum())} of {len(tokens)} are transformers' choice, "
        f"and the worst is {gaps.max():.4f} below it. {len(set(tokens))} are distinct, and the logits' deviation is {logits.std():.1f}"
    )
    if not gaps.max() <= TOLERANCES[precision]:
        sys.exit(f"{who} disagrees with transformers")


def fastest_pytorch(folder: Path, count: int) -> tuple[str, str]:
    rates = {}
    for layout, attention in itertools.product(pytorch.LAYOUTS, pytorch.ATTENTIONS):
        decoder = pytorch.Decoder(folder, pytorch.load_weights(folder, layout, "cpu"), attention, len(PROMPT) + count)
        # The first text warms up.
        for _ in range(2):
            arrivals = [time.perf_counter() for _ in decoder.generate(PROMPT, count)]
        rates[layout, attention] = (count - 1) / (arrivals[-1] - arrivals[0])
        print(f"PyTorch, {layout} weights, {attention} attention: {rates[layout, attention]:.0f} tokens/s")
    return max(rates, key=lambda variant: rates[variant])


def compare(example: str, folder: Path, count: int, rounds: int) -> None:
    def ours(prompt: list[int], count: int, precision: str) -> Run:
        return run([example, "--model", str(folder), "--tokens", str(count), "--precision", precision, " ".join(map(str, prompt))], count)

    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    model = write_model(folder)
    # These runs also fill the example's compile cache.
    for precision, prompt in [("f32", PROMPT), ("f16", PROMPT), ("f16", PROMPT * 96)]:
        result = ours(prompt, 256, precision)
        check(model, "gpu-rt", precision, prompt, result.tokens)
        print(f"  at {result.rate:.0f} tokens/s, and {result.first_token:.2f} s to the first")

    theirs = [sys.executable, pytorch.__file__, str(folder), str(count), " ".join(map(str, PROMPT))]
    # The variant that decodes fastest has the most to start, so plainer ones compete at loading.
    variants = [(*fastest_pytorch(folder, count), "cpu"), *(("stored", "products", loader) for loader in pytorch.LOADERS)]
    runs = [[ours(PROMPT, count, "f16"), *(run([*theirs, *variant], count) for variant in variants)] for _ in range(rounds)]
    check(model, "PyTorch", "f16", PROMPT, runs[0][1].tokens)
    print(f"\n{f'Medians of {rounds} processes, {count} tokens each':<52}{'gpu-rt':>9}{'PyTorch':>9}{'Times':>7}")
    for field, meaning in [
        ("rate", "Decoding, in tokens a second"),
        ("first_token", "From starting the process to the first token, in s"),
        ("load", "From after the imports to the first token, in s"),
        ("weights", "From the file to f16 weights on the GPU, in s"),
    ]:
        own, *others = (statistics.median(getattr(result, field) for result in side) for side in zip(*runs))
        other = max(others) if field == "rate" else min(others)
        print(f"{meaning:<52}{own:>9.4g}{other:>9.4g}{own / other if field == 'rate' else other / own:>7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("example", help="the built gpt2 example")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, torch.inference_mode():
        compare(arguments.example, Path(temporary), 256, arguments.rounds)


if __name__ == "__main__":
    main()
