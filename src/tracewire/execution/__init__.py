"""How independent pieces of work are run, shared out and kept."""
