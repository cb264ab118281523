"""The gateway as the target's HTTPS proxy, for clients that have their address in their code."""
