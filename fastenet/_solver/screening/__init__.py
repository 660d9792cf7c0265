"""Which columns the sweeps need (`strong_rule`), and the proof for the rest (`gradient_bounds`)."""
