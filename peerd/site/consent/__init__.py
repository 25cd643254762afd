"""What a round may read unasked, and what waits for the operator."""
