"""Everything that a caller passes in is checked and converted here, and never changed."""
