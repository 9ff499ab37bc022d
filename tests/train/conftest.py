import pytest
from helpers import SMALL_MODEL


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A real architecture with few and random weights, which can learn a toy survey in seconds."""
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

    folder = tmp_path_factory.mktemp("tiny")
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_attention_heads": 4, "num_hidden_layers": 2}
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=49152, initializer_range=0.15, **sizes))
    model.save_pretrained(folder)
    AutoTokenizer.from_pretrained(SMALL_MODEL[3:]).save_pretrained(folder)
    return f"hf:{folder}"
