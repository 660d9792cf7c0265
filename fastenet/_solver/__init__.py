"""The solver. `engine` is its front door; docs/architecture.md follows a call through it."""
