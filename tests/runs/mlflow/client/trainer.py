import os

import mlflow
import torch
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments

mlflow.set_experiment("tiny-gpt")
config = GPT2Config(
    vocab_size=32, n_positions=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0
)
rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(32, (24, 8))]
arguments = TrainingArguments(
    output_dir=os.environ["RUNYARD_OUTPUT_DIR"],
    max_steps=6,
    per_device_train_batch_size=4,
    logging_steps=2,
    save_strategy="no",
    report_to=["mlflow", "tensorboard"],
    use_cpu=True,
)
trainer = Trainer(GPT2LMHeadModel(config), arguments, train_dataset=rows, eval_dataset=rows)
trainer.train()
trainer.evaluate()
