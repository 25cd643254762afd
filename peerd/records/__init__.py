"""What sites, their stores and their commands tell each other, as plain Python types."""
