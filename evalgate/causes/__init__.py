"""What explains or tests a verdict: causes, audits, agreement with people, and variants."""
