"""The loss's curvature with the intercept minimized out, so that it needs no slot of its own."""

import numpy as np

from .._families.protocol import Curvature
from .._typing import Array


class Hessian:
    """H - H1 (1'H1)^+ 1'H, where the columns of 1 shift one response each. Without `profile`, H."""

    def __init__(self, curvature: Curvature, profile: bool) -> None:
        self.curvature, self.profile = curvature, profile
        count, n = curvature.diagonal.shape
        self.responses = np.arange(count)
        if profile:
            ones = np.ones((count, n))
            self._shifts = np.stack(
                [curvature.curve(ones, self.responses, k) for k in range(count)]
            )
            total = self._shifts.sum(axis=2)
            if count == 1:
                self._inverse = 1.0 / total
            else:  # The multinomial's classes can shift together, so pin that direction.
                pin = np.trace(total) / count * (type(curvature) is not Curvature)
                self._inverse = np.linalg.inv(total + pin / count)

    def curve(self, vectors: Array, responses: Array) -> list[Array]:
        """For each response, its part of the Hessian times each vector."""
        parts = [self.curvature.curve(vectors, responses, k) for k in range(self.responses.size)]
        if self.profile:
            steps = np.stack([part.sum(axis=1) for part in parts], axis=1) @ self._inverse
            for part, shifts in zip(parts, self._shifts):
                part -= np.dot(steps, shifts)
        return parts

    def centre(self, residual: Array) -> Array:
        """The residual after a Newton step in the intercept alone."""
        if not self.profile:
            return residual
        return residual - self.intercept_step(residual) @ self._shifts

    def intercept_step(self, residual: Array, eta_step: Array | None = None) -> Array:
        if not self.profile:
            return np.zeros(self.responses.size)
        pull = residual.sum(axis=1)
        if eta_step is not None:
            pull -= np.einsum("kmi,ki->m", self._shifts, eta_step)
        return self._inverse @ pull
