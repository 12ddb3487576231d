"""Model files and the networks in them. Only `network` and `predictor` import Torch."""
