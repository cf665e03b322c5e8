"""Sparse coding, dictionary learning, image restoration and matrix factorization."""
