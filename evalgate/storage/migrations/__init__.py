"""What earlier releases stored, as today's code takes it. No other package knows of a release."""
