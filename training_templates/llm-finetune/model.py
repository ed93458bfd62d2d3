"""Loads the pretrained model, with or without LoRA, and saves the tuned one."""

import sys
from pathlib import Path

import torch
from config import Config
from peft import LoraConfig, get_peft_model
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedTokenizerBase

from common.distributed import rank
from common.folders import locate
from common.zero import whole_weights


def model_source(config: Config) -> str:
    if not config.model.startswith(("/", ".")):
        return config.model
    if not (locate(config.model) / "config.json").is_file():
        sys.exit(f"{config.model} has no config.json. Set model to a whole model's folder, or to a hub name.")
    return str(locate(config.model))


def load_tokenizer(config: Config) -> PreTrainedTokenizerBase:
    try:
        tokenizer = AutoTokenizer.from_pretrained(model_source(config))
    except OSError as error:
        sys.exit(
            f"Cannot load {config.model}: {error}\nWithout a model hub, mount the model and give its path."
        )
    if not tokenizer.chat_template:
        sys.exit(
            f"{config.model} has no chat template. Choose an instruction-tuned model, "
            "or mount a copy with a chat_template.jinja."
        )
    return tokenizer


def load_model(config: Config, dtype: torch.dtype) -> nn.Module:
    model = AutoModelForCausalLM.from_pretrained(model_source(config), dtype=dtype)
    if config.gradient_checkpointing:
        model.activation_checkpointing_enable({"use_reentrant": True})  # works under every ZeRO stage
    torch.manual_seed(config.seed)
    if config.finetuning_type == "full":
        return model
    lora = LoraConfig(
        task_type="CAUSAL_LM",
        r=config.lora_rank,
        lora_alpha=2 * config.lora_rank,
        target_modules="all-linear",
    )
    return get_peft_model(model, lora, autocast_adapter_dtype=False)  # DeepSpeed keeps the fp32 copy


def save_model(model: nn.Module, tokenizer: PreTrainedTokenizerBase, config: Config, folder: Path) -> None:
    """The adapter, or after full tuning the whole model. Every process calls it, and the first writes."""
    weights = whole_weights(model, trained_only=config.finetuning_type == "lora")
    if rank() > 0:
        return
    if config.finetuning_type == "lora":
        model.save_pretrained(folder, state_dict=weights, save_embedding_layers=False)
    else:
        stored = model.state_dict()
        buffers = {name: buffer for name, buffer in model.named_buffers() if name in stored}
        model.save_pretrained(folder, state_dict=weights | buffers)
    tokenizer.save_pretrained(folder)
