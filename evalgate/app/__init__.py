"""The commands, the action and the library, and the path from a suite to its verdict that they share."""
