"""Language models, their prompts and budget."""
