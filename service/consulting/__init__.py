"""Learning with a language model. It runs beside model-free learning, and never holds that up."""
