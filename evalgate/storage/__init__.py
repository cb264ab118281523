"""What evalgate stores, and how it is read back."""
