"""The data that every other layer shares."""
