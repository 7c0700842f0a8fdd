"""Steps that judge or clean one document at a time."""
