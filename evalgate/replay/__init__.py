"""Records model calls, and answers a request that it has seen before."""
