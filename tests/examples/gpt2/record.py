"""Records what Hugging Face's transformers makes of some prompts with the real GPT-2, greedily and in f32.

Usage: python3 record.py > reference.json
"""

import json

import torch
import transformers

MODEL = "openai-community/gpt2"
TOKENS = 32
PROMPTS = [
    "Alan Turing theorized that computers would one day become",
    "Once",
    "def fibonacci(n):\n    if n < 2:\n        return n\n",
    # The continuation has characters that span tokens.
    "日本の首都は東京です。",
    # This is long enough for the cache to grow during its continuation.
    (
        "The ferry left the harbour at six, an hour before sunrise, with forty passengers and a cargo of salt. By noon the wind had "
        "turned, and the captain, who had made the crossing for thirty years, decided to"
    ),
]


def main() -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(MODEL)
    model = transformers.AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.float32)
    cases = []
    for prompt in PROMPTS:
        inputs = tokenizer(prompt, return_tensors="pt")
        tokens = model.generate(**inputs, max_new_tokens=TOKENS, do_sample=False)[0, inputs.input_ids.shape[1] :].tolist()
        assert len(tokens) == TOKENS and tokenizer.eos_token_id not in tokens, prompt
        text = tokenizer.decode(tokens, clean_up_tokenization_spaces=False)
        cases.append({"prompt": prompt, "text": text, "tokens": " ".join(tokenizer.convert_ids_to_tokens(tokens))})
    source = f"transformers {transformers.__version__}, PyTorch {torch.__version__}"
    print(json.dumps({"source": source, "cases": cases}, indent=2, ensure_ascii=False))


if __name__ == "__main__":
    main()
