"""The language-model part of a mind: prompts, read-outs and adapters."""
