"""The first stages and the reduced form, in orthonormal coordinates.

Every instrumental-variables estimator and test is a small computation on these coordinates and on
the residuals. Below, Y is the outcome followed by the endogenous regressors d.
"""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .. import _core
from ..algebra.span import Span
from ..data.block import Floats, stack
from ..data.checks import count, listing
from .equation import Equation, Fit, cause, redundant
from .errors import Errors

#: A share of a variable's norm below this is nothing.
_NOTHING = 1e-7


class NotIdentified(ValueError):
    """The instruments cannot tell the effects of the endogenous regressors apart."""


class System:
    def __init__(self, equation: Equation, y: Floats, errors: Errors) -> None:
        self.equation, self.errors, self.y = equation, errors, y
        self.basis = basis = equation.basis
        #: How many basis vectors are exogenous regressors. The rest are excluded instruments.
        self.split = basis.count(equation.exogenous)
        self.size, self.order = basis.size - self.split, equation.endogenous.width
        #: Coefficients besides the intercept and fixed effects, in the model and a first stage.
        self.slopes = self.split - equation.within.lead + self.order + equation.spent
        self.first_slopes = self.slopes - self.order + self.size
        equation.check(errors)
        errors.free(self.slopes)
        coords, self.residuals = basis.split(np.vstack([y, equation.endogenous.dense().T]).T)
        self.on_exogenous, self.on_instruments = coords[: self.split], coords[self.split :]
        #: Y'PY and Y'MY, where P projects on the instruments, net of the exogenous regressors.
        self.explained = self.on_instruments.T @ self.on_instruments
        self.unexplained = _core.product(self.residuals.T, self.residuals, equation.within.threads)
        self._check(coords)

    def _check(self, coords: Floats) -> None:
        equation, names = self.equation, self.equation.endogenous.names
        left = (self.explained + self.unexplained)[1:, 1:]
        whole = np.sqrt(
            np.sum(coords[equation.within.lead :, 1:] ** 2, axis=0)
            + self.unexplained.diagonal()[1:]
        )
        inverse, kept = _core.factor_gram(
            left, _NOTHING * whole + 1e-6 * np.sqrt(left.diagonal()), 1
        )
        for j, name in enumerate(names):
            if j not in kept or self.unexplained[j + 1, j + 1] <= (_NOTHING * whole[j]) ** 2:
                columns = stack([equation.columns, equation.endogenous])
                others = self.basis.explanation(columns, columns.width - len(names) + j)
                earlier = j not in kept and left[j, j] > (_NOTHING * whole[j]) ** 2
                raise ValueError(
                    redundant(name, cause(list(names[:j]) if earlier else others, equation.within))
                    + " An endogenous regressor cannot also be a control or an instrument."
                )
        if self.size < self.order:
            dropped = [j for j in equation.dropped if j >= equation.exogenous]
            why = "".join(
                f" {equation.columns.names[j]!r} is {equation.why_dropped(j)}." for j in dropped[:3]
            )
            raise NotIdentified(
                f"The model is not identified: it has {count(self.order, 'endogenous regressor')} "
                f"({listing(names)}) but {count(self.size, 'usable instrument')}.{why}"
            )
        # These are the canonical correlations between the regressors and the instruments.
        if np.linalg.svd(self.on_instruments[:, 1:] @ inverse.T, compute_uv=False)[-1] < _NOTHING:
            raise NotIdentified(
                f"The model is not identified: the instruments do not move {listing(names)}"
                + (" separately." if self.order > 1 else " at all.")
            )

    @cached_property
    def instruments(self) -> Span:
        return self.basis.span.part(self.split)

    @property
    def instrument_names(self) -> list[str]:
        kept = self.basis.kept[self.split - self.equation.within.lead :]
        return [self.equation.columns.names[j] for j in kept.tolist()]

    def k_class(self, kappa: float) -> tuple[Floats, Floats]:
        """The endogenous regressors' coefficients, and their variance per unit of the error's."""
        moments = self.explained + (1 - kappa) * self.unexplained
        bread = solve(moments[1:, 1:], np.eye(self.order))
        return bread @ moments[1:, 0], bread

    @cached_property
    def two_stage(self) -> tuple[Floats, Fit]:
        """The residuals of 2SLS, from which GMM and the tests start."""
        return self.errors_at(self.k_class(1.0)[0])

    def errors_at(self, slopes: Floats) -> tuple[Floats, Fit]:
        """The whitened residuals of `y - d slopes` on the exogenous regressors."""
        contrast = np.append(1, -slopes)[:, None]
        errors = self.instruments.expand(self.on_instruments @ contrast)
        errors += _core.product(self.residuals, contrast, self.equation.within.threads)
        return errors, Fit.of(self.y, errors, self.equation.within)

    def fitted(self) -> Span:
        """An orthonormal basis of the exogenous regressors and the first-stage fits."""
        rotation = np.zeros((self.basis.size, self.split + self.order))
        rotation[: self.split, : self.split] = np.eye(self.split)
        rotation[self.split :, self.split :] = np.linalg.qr(self.on_instruments[:, 1:])[0]
        return self.basis.span.times(rotation)


def solve(matrix: Floats, right: Floats) -> Floats:
    """A symmetric system, scaled first so that the units of the regressors do not matter."""
    scale = 1 / np.sqrt(np.abs(matrix.diagonal()))[:, None]
    return np.asarray(scale * np.linalg.solve(scale * matrix * scale.T, scale * right))
