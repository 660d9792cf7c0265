"""How X is stored and read. Nothing above this package knows the storage."""
