"""GPT-2's architecture, with new weights."""

from transformers import GPT2Config, GPT2LMHeadModel

# Layers, width and heads. A name counts the parameters with GPT-2's vocabulary and 1,024 positions.
SIZES = {
    "tiny": (2, 128, 4),
    "124m": (12, 768, 12),
    "355m": (24, 1024, 16),
    "774m": (36, 1280, 20),
    "1.6b": (48, 1600, 25),
}


def build_model(size: str, *, vocabulary: int, sequence_length: int, end_id: int) -> GPT2LMHeadModel:
    layers, width, heads = SIZES[size]
    config = GPT2Config(
        n_layer=layers,
        n_embd=width,
        n_head=heads,
        n_positions=sequence_length,
        vocab_size=vocabulary,
        bos_token_id=end_id,
        eos_token_id=end_id,
        activation_function="gelu_pytorch_tanh",  # GPT-2's function, as one kernel
        # Pre-training seldom sees a text twice, so it needs no dropout.
        embd_pdrop=0.0,
        attn_pdrop=0.0,
        resid_pdrop=0.0,
    )
    return GPT2LMHeadModel(config)
