"""Dictionary learning: one loop over a coder and an updater."""
