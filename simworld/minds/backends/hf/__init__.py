"""The back end for Hugging Face models that run in this process."""
