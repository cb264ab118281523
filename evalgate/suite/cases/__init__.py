"""Reads cases, recorded outputs and labels from wherever people keep them."""
