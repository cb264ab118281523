"""The `gate` section: the limits that a report is held to."""

from collections.abc import Callable, Collection
from typing import Literal, Self

from pydantic import Field, model_validator

from evalgate.core.errors import EvalgateError
from evalgate.core.field_types import Flag, NotNegative, Positive, Share
from evalgate.core.strict import Strict
from evalgate.core.values import suggest

EACH = "*"


class Limits(Strict):
    min_pass_rate: Share | None = Field(None, description="Lowest allowed share of passing trials.")
    min_mean_score: Share | None = Field(None, description="Lowest allowed mean score.")
    max_regression: Share | None = Field(None, description="Largest allowed fall in mean score.")

    @property
    def has_limit(self) -> bool:
        return (self.min_pass_rate, self.min_mean_score, self.max_regression) != (None, None, None)


class SliceLimits(Limits):
    warn: Flag | None = Field(None, description="Report a broken limit without blocking.")


class Rules(Limits):
    scorers: dict[str, SliceLimits] = Field({}, description='Limits by scorer name; "*" means each one.')
    tags: dict[str, SliceLimits] = Field({}, description='Limits by tag; "*" means each one.')
    max_skipped: Share = Field(0.05, description="Largest share of cases that may be skipped.")
    max_errors: Share = Field(0.5, description="Largest share of trials that may be errors or unjudged.")
    min_compared: Share = Field(0.5, description="Smallest share of the cases that a comparison needs.")
    missing_baseline: Literal["warn", "fail", "run"] = Field("warn", description="When there is no baseline.")
    max_cost: NotNegative | None = Field(None, description="Dollars per trial of the suite.")
    max_latency_p95: Positive | None = Field(None, description="Seconds per answer, 95th percentile.")
    protect: Flag = Field(False, description="A change that weakens the suite fails until it is accepted.")

    @model_validator(mode="after")
    def _slices_have_limits(self) -> Self:
        for kind in ("scorers", "tags"):
            for name in getattr(self, kind):
                if not self.for_slice(kind, name).has_limit:
                    raise ValueError(f"{kind}.{name} sets no limit. Add one, such as max_regression: 0.05.")
        return self

    @property
    def slices(self) -> list[SliceLimits]:
        return [*self.scorers.values(), *self.tags.values()]

    @property
    def every_case_must_pass(self) -> bool:
        return not self.has_limit and not self.slices and self.max_cost is None and not self.max_latency_p95

    @property
    def needs_baseline(self) -> bool:
        regression = any(limits.max_regression is not None for limits in [self, *self.slices])
        return regression or self.protect or self.missing_baseline != "warn"

    def check_slices(
        self, tags: Collection[str], scorers: Collection[str], where: Callable[..., str]
    ) -> None:
        """A limit on a slice that does not exist would never be checked."""
        for kind, known in (("tags", tags), ("scorers", scorers)):
            for name in getattr(self, kind):
                if name not in known and not (name == EACH and known):
                    raise EvalgateError(
                        f"{where('gate', kind, name)}: gate.{kind}: '{name}' matches no {kind[:-1]}. "
                        f"{suggest(name, sorted(known))}"
                    )

    def for_slice(self, kind: str, name: str) -> SliceLimits:
        """A slice's own limits, on top of those for "*"."""
        section: dict[str, SliceLimits] = getattr(self, kind)
        layers = [section[key].model_dump(exclude_none=True) for key in (EACH, name) if key in section]
        return SliceLimits.model_validate({key: value for layer in layers for key, value in layer.items()})
