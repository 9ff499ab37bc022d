"""The mind that asks a language model, and the back ends that reach one."""
