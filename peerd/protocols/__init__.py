"""The protocols, a file each. They do no I/O: messages in, messages out."""
