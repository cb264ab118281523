"""Takes secrets and personal data out of imported cases."""
