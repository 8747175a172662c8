"""GPT-2 in PyTorch, in f16, with a static KV cache and its decode step in a CUDA graph.

Usage: python3 pytorch.py FOLDER TOKENS PROMPT LAYOUT ATTENTION LOADER

It prints what the gpt2 example does. compare.py picks the fastest variant for each figure.
"""

import json
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import torch
from safetensors.torch import load_file
from tokenizers import Tokenizer
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

LAYOUTS = ["stored", "transposed"]
# Where safetensors puts a tensor, from which PyTorch moves it to the GPU.
LOADERS = ["cuda", "cpu"]
ATTENTIONS = {"efficient": SDPBackend.EFFICIENT_ATTENTION, "cudnn": SDPBackend.CUDNN_ATTENTION, "products": None}


def load_weights(folder: Path, layout: str, loader: str) -> dict[str, torch.Tensor]:
    weights = {name: tensor.cuda().half() for name, tensor in load_file(folder / "model.safetensors", device=loader).items()}
    for name, tensor in weights.items():
        if layout == "transposed" and name.startswith("h.") and tensor.dim() == 2:
            weights[name] = tensor.t().contiguous().t()
    torch.cuda.synchronize()
    return weights


class Decoder:
    def __init__(self, folder: Path, weights: dict[str, torch.Tensor], attention: str, most_tokens: int) -> None:
        config = json.loads((folder / "config.json").read_text())
        self.weights, self.backend = weights, ATTENTIONS[attention]
        self.layers, self.heads, self.width = config["n_layer"], config["n_head"], config["n_embd"]
        # The cache is only as long as this text needs, since attention reads all of it.
        length = -(-most_tokens // 16) * 16
        self.cache = torch.zeros(self.layers, 2, self.heads, length, self.width // self.heads, dtype=torch.half, device="cuda")
        self.masks = torch.full((length, length), -torch.inf, dtype=torch.half, device="cuda").triu(1)
        self.token, self.position = torch.zeros(2, 1, dtype=torch.long, device="cuda")
        self.forward(self.token, self.position)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.forward(self.token, self.position)
            self.position += 1
        torch.cuda.synchronize()

    def norm(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.layer_norm(x, (self.width,), self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return torch.addmm(self.weights[f"{name}.bias"], x, self.weights[f"{name}.weight"])

    def attend(self, query: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if self.backend is None:
            return torch.baddbmm(mask, query, keys.mT, alpha=query.shape[-1] ** -0.5).softmax(-1) @ values
        with sdpa_kernel(self.backend):
            return functional.scaled_dot_product_attention(query[None], keys[None], values[None], mask[None, None])[0]

    def forward(self, tokens: torch.Tensor, positions: torch.Tensor) -> None:
        """Adds the tokens to the cache, and leaves the next one in `self.token`."""
        x, mask = self.weights["wte.weight"][tokens] + self.weights["wpe.weight"][positions], self.masks[positions]
        for n, cache in enumerate(self.cache):
            qkv = self.linear(f"h.{n}.attn.c_attn", self.norm(f"h.{n}.ln_1", x)).view(len(x), 3, self.heads, -1).permute(1, 2, 0, 3)
            cache.index_copy_(2, positions, qkv[1:])
            x = x + self.linear(f"h.{n}.attn.c_proj", self.attend(qkv[0], cache[0], cache[1], mask).transpose(0, 1).reshape(x.shape))
            # This has cuBLASLt apply the bias and GELU, in its tanh form.
            weight, bias = self.weights[f"h.{n}.mlp.c_fc.weight"], self.weights[f"h.{n}.mlp.c_fc.bias"]
            x = x + self.linear(f"h.{n}.mlp.c_proj", torch._addmm_activation(bias, self.norm(f"h.{n}.ln_2", x), weight, use_gelu=True))
        torch.argmax(functional.linear(self.norm("ln_f", x[-1:]), self.weights["wte.weight"]), -1, out=self.token)

    def generate(self, prompt: list[int], count: int) -> Iterator[int]:
        """Yields each token while the GPU makes the next, as the example does."""
        on_host, events = torch.zeros(count, 1, dtype=torch.long).pin_memory(), [torch.cuda.Event(), torch.cuda.Event()]
        self.forward(torch.tensor(prompt, device="cuda"), torch.arange(len(prompt), device="cuda"))
        self.position.fill_(len(prompt))
        for index in range(count):
            on_host[index].copy_(self.token, non_blocking=True)
            events[index % 2].record()
            if index + 1 < count:
                self.graph.replay()
            events[index % 2].synchronize()
            yield int(on_host[index])


def main() -> None:
    start = time.perf_counter()
    folder, count, text, layout, attention, loader = Path(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:7]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    prompt = tokenizer.encode(text).ids
    # The weights' time leaves out starting the GPU and loading kernels, as the example's does.
    torch.ones(8, 8, device="cuda").half().t().contiguous().cpu()
    before_weights = time.perf_counter()
    weights = load_weights(folder, layout, loader)
    for_weights = time.perf_counter() - before_weights
    decoder = Decoder(folder, weights, attention, len(prompt) + count)
    loaded, arrivals = time.perf_counter(), []
    for token in decoder.generate(prompt, count):
        arrivals.append(time.perf_counter())
        print(f" {tokenizer.decode([token])}", end="", flush=True)
    print(f"load: {loaded - start:.3f} s, of which {for_weights:.4f} s for the weights", file=sys.stderr)
    print(f"prompt: {len(prompt)} tokens in {arrivals[0] - loaded:.3f} s", file=sys.stderr)
    print(f"decode: {count - 1} tokens at {(count - 1) / (arrivals[-1] - arrivals[0]):.1f} tokens/s", file=sys.stderr)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
