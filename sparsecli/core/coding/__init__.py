"""Coders: each is made once from atoms and settings, then called on blocks of signals."""
