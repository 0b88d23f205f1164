"""A learning rule: the force f(x, S), written once for every simulator and solver."""

import functools
import hashlib
import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, overload

from learndyn.exceptions import RuleError
from learndyn.functions.definition import Decorated, Signature, UserFunction

RULE_OUTPUTS = ("sign", "linear", "tanh")
FORCE = Signature(
    "rule",
    inputs=("x", "label"),
    positional=2,
    supplied=("norm", "time", "error"),
    demand="its first two arguments must be the field and the label: write (x, label, ...).",
    probes=tuple((math.sinh(-2.31 + i * 4.74 / 23), label) for i in range(24) for label in (-1.0, 1.0)),
)
LOSS = FORCE._replace(kind="loss", supplied=())

# How strongly a word in an argument's name suggests the student's field, or if negative the label.
_LEANINGS = {
    3: "student pred predicted prediction hat yhat ypred logit logits score estimate",
    2: "x field",
    1: "h activation preactivation output",
    -1: "y s t sigma σ",
    -2: "label labels",
    -3: "teacher true truth ytrue target targets desired actual",
}


@dataclass(frozen=True)
class Rule(UserFunction):
    """A frozen rule. `output` is the student's answer, and the keywords of `loss` are the rule's."""

    output: str = field(default="sign", compare=False)
    loss: UserFunction | None = field(default=None, compare=False, repr=False)

    @property
    def has_loss(self) -> bool:
        """Whether `loss` has a value: from the rule's own function, or else as half the squared error of its output."""
        return self.loss is not None or self.output != "sign"

    @property
    def parts(self) -> tuple[UserFunction, ...]:
        return (self.loss,) if self.loss else ()


def _leaning(name: str) -> int:
    words = re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    return max((lean for lean, known in _LEANINGS.items() if set(words) & set(known.split())), key=abs, default=0)


class _OfFieldAndLabel(Decorated):
    def _check_inputs(self, first: list[inspect.Parameter]) -> None:
        super()._check_inputs(first)
        a, b = (argument.name for argument in first)
        if a == "label" or _leaning(b) - _leaning(a) >= 2:
            raise RuleError(
                f"its first two arguments must be the student's field and the label, and ({a}, {b}) looks like "
                f"the other order. Write ({b}, {a}), or if the order is right, name them (x, label)."
            )


class LossFunction(_OfFieldAndLabel):
    """A loss ℓ(x, label, ...), which may take any of its rule's keywords."""

    signature = LOSS

    def __init__(self, function: Callable[..., float], keywords: dict[str, float]) -> None:
        self._of_rule = keywords
        super().__init__(function)
        self.keywords = keywords

    def _default(self, argument: inspect.Parameter) -> float:
        name = argument.name
        if name not in self._of_rule:
            raise RuleError(f"its argument '{name}' is no keyword of its rule. Remove it, or give it to the rule too.")
        if argument.default not in (argument.empty, self._of_rule[name]):
            raise RuleError(f"its default for '{name}' is not its rule's, {self._of_rule[name]:g}. Make them equal.")
        return self._of_rule[name]

    def freeze(self) -> UserFunction:
        """It finds its keywords by their places among its rule's, so it compiles to other code for other rules."""
        frozen = super().freeze()
        return replace(frozen, digest=hashlib.sha256(f"{frozen.digest} {[*self.keywords]}".encode()).hexdigest()[:24])


class RuleFunction(_OfFieldAndLabel):
    """What `@rule` returns."""

    signature = FORCE

    def __init__(self, function: Callable[..., float], output: str, loss: Callable[..., float] | None = None) -> None:
        super().__init__(function)
        self.output, self.loss = output, None if loss is None else LossFunction(loss, self.keywords)
        if output not in RULE_OUTPUTS:
            with self.located():
                raise RuleError(f"output={output!r} is unknown. Use one of: {', '.join(RULE_OUTPUTS)}.")

    def freeze(self) -> Rule:
        force = self._frozen(f"{self.output} {Decorated.freeze(self.loss).digest}" if self.loss else self.output)
        return Rule(**vars(force), output=self.output, loss=self.loss.freeze() if self.loss else None)


@overload
def rule(function: Callable[..., float], /) -> RuleFunction: ...
@overload
def rule(*, output: str = ..., loss: Callable[..., float] = ...) -> Callable[[Callable[..., float]], RuleFunction]: ...
def rule(function: Any = None, /, *, output: str = "sign", loss: Any = None) -> Any:
    """Make a learning rule of a force f(x, label).

    Parameters
    ----------
    function
        Takes the student's field and the label, and returns the force. It may also ask by name for
        `norm` (|J|), `time` and `error` (the theory's E(t)). Each further keyword, with a number as its
        default, becomes a parameter of the grid.
    output
        The student's answer: ``"sign"``, ``"linear"`` (x) or ``"tanh"``. The last two give `loss` a value.
    loss
        A function of (x, label) and any of the rule's keywords. Its means are the variables `loss` and `train_loss`.

    Examples
    --------
    >>> @rule
    ... def hinge(x: float, label: float, width: float = 1.0) -> float:
    ...     return label if label * x < width else 0.0
    >>> hinge(0.5, 1.0)
    1.0
    """
    if function is None:
        return functools.partial(RuleFunction, output=output, loss=loss)
    return RuleFunction(function, getattr(function, "output", output), getattr(function, "loss", loss))
