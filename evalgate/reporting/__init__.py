"""An outcome as text for people and other tools. Nothing here reads or writes a user's file."""
