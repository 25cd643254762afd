"""Who is in a mesh that was formed by invitation: signed statements, tokens, and how changes spread."""
