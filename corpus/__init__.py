"""Labelled models, and their judges in plain PyTorch. Nothing here uses tslint."""
