"""What the daemon needs as a process: logs, metrics, threads and memory."""
