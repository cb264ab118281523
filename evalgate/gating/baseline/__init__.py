"""What a run is compared with: matching its cases, scoring it again, and aligning the two runs."""
