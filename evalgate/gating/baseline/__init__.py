"""What a run is compared with: finding it, scoring it again, and alignment the cases."""
