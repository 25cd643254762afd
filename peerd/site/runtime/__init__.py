"""What the daemon needs as a process: logs, metrics and threads."""
