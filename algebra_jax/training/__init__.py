"""Supervised training, BGRPO and evaluation, on any number of devices and hosts."""
