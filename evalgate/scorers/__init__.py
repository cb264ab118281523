"""The scorers: each turns an output into a score from 0 to 1."""
