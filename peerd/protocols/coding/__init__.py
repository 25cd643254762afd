"""How payloads are coded: varints for the papers' protocols, an entropy coder for lean and private."""
