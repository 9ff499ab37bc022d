"""Fine-tuning a local model, with LoRA, to be a better respondent."""
