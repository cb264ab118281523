"""Finds what caused a red run: lists the edits in its model requests, and undoes them."""
