"""The GitHub Action. The container and the host action both start here."""
