"""Model files and the networks in them. `file` alone needs no Torch."""
