"""A pack: one agent's shared blocks as a graph, with a router over them. It holds ids and numbers, never text."""
