"""What runs in the user's own interpreter, and so imports nothing else of evalgate."""
