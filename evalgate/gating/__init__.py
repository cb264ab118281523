"""From reports to a verdict. Nothing here reads a file, a clock or the network."""
