"""The public calls. Each reads its inputs, hands problems to the solver and builds a result."""
