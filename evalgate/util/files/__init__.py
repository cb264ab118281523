"""Reads files as people save them, with the line of everything, and writes files whole or not at all."""
