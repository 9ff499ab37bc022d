"""Simulate survey respondents and deliberating citizens, and hold them to real people."""

import logging

import lazy_loader

__version__ = "0.1.0"

logging.getLogger(__name__).addHandler(logging.NullHandler())

# The exports are listed in __init__.pyi. Each is imported on first use, so that `simworld --help` is instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
