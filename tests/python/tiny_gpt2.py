"""distilgpt2's architecture, smaller, with the arithmetic of its memory. It needs no stepscope."""

import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

WORDS, PLACES, WIDTH, BLOCKS = 2000, 16, 32, 2
# A block has two norms, attention's two products, and an MLP four times as wide. The head's weights
# are the word embedding's.
NUMBERS = (WORDS + PLACES + 2) * WIDTH + BLOCKS * (12 * WIDTH * WIDTH + 13 * WIDTH)
TENSORS = 4 + 12 * BLOCKS
# AdamW keeps two moments, and a count of steps for each tensor.
EXPECTED = {
    "parameters": 4 * NUMBERS,
    "gradients": 4 * NUMBERS,
    "optimizer_state": 8 * NUMBERS + 4 * TENSORS,
}
IDS = torch.arange(4)


def make_model():
    sizes = {"vocab_size": WORDS, "n_positions": PLACES, "n_embd": WIDTH, "n_layer": BLOCKS}
    return GPT2LMHeadModel(GPT2Config(**sizes, n_head=2, bos_token_id=0, eos_token_id=0))


def train_step(model, optimizer):
    model(IDS[None], labels=IDS[None]).loss.backward()
    optimizer.step()
    optimizer.zero_grad()


def make_trainer(model, callbacks=()):
    arguments = TrainingArguments(
        "output",
        max_steps=6,
        per_device_train_batch_size=1,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        use_cpu=True,
    )
    samples = [{"input_ids": IDS, "labels": IDS}] * 6
    return Trainer(model, arguments, train_dataset=samples, callbacks=list(callbacks))
