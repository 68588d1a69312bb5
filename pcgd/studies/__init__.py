"""Questions about PCGD that one command each answers."""
