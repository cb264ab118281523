"""The `gate` section: the limits that a report is held to."""

from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import date
from typing import Annotated, Literal, Self, TypeVar, get_args

from pydantic import AfterValidator, Field, model_validator

from evalgate.util.errors import EvalgateError
from evalgate.util.normal_text import label_key
from evalgate.util.phrases import suggest
from evalgate.util.sections import STORED, Flag, NotNegative, Off, Positive, Share, Strict, Text
from evalgate.util.values import is_number

EACH = "*"
SliceKind = Literal["scorers", "tags", "classes"]
SLICE_KINDS: tuple[SliceKind, ...] = get_args(SliceKind)
# The limits that can block a drop in quality. While none is set, every case must pass.
ON_QUALITY = {"min_pass_rate", "min_mean_score", "min_macro_f1", "max_regression", "max_broken", "max_drift"}
# The limits that are checked on the calls and seconds in run.json, which a report's trials lack.
ON_EFFORT = {"max_cost", "max_cost_increase", "max_latency_p95"}


_Count = Annotated[int, Field(ge=0)]


class Section(Strict):
    """Each key that begins with `min_` is a floor, and each with `max_` a ceiling."""

    @property
    def limits(self) -> dict[str, float]:
        """The floors and ceilings that are set, by key."""
        return {key: value for key, value in self if key.startswith(("min_", "max_")) and is_number(value)}


class Limits(Section):
    min_pass_rate: Share | None = Field(None, description="Lowest allowed share of passing trials.")
    min_mean_score: Share | None = Field(None, description="Lowest allowed mean score.")
    max_regression: Share | None = Field(None, description="Largest allowed drop in mean score.")

    @property
    def limits_a_mean(self) -> bool:
        return bool(self.limits.keys() & Limits.model_fields.keys())


class CaseLimits(Limits):
    max_broken: _Count | None = Field(None, description="Cases that may go from always passing to never.")


class SliceLimits(Limits):
    warn: Flag | None = Field(None, description="Report a missed limit without blocking.")


class TagLimits(SliceLimits, CaseLimits):
    pass


class ClassLimits(Section):
    min_precision: Share | None = None
    min_recall: Share | None = None
    min_f1: Share | None = None
    max_regression: Share | None = Field(None, description="Largest allowed drop in F1.")


class PairwiseLimits(Section):
    criteria: Annotated[Text, Field(pattern=r"\S")] = Field(description="What makes one output the better.")
    max_net_loss: Share = Field(0.05, description="Losses less wins, as a share of the shared cases.")


def _date(given: str) -> str:
    try:
        return date.fromisoformat(given).isoformat()
    except ValueError:
        raise ValueError("should be a date, such as 2027-01-31.") from None


class Quarantine(Strict):
    id: Text | None = None
    tag: Text | None = None
    until: Annotated[Text, AfterValidator(_date)] = Field(description="Its last day, such as 2027-01-31.")
    reason: Text = ""

    @model_validator(mode="after")
    def _names_its_cases(self) -> Self:
        if (self.id is None) == (self.tag is None):
            raise ValueError("needs either `id` or `tag`.")
        return self

    def holds(self, case_id: str, tags: Collection[str], day: str) -> bool:
        return (self.id == case_id or self.tag in tags) and day <= self.until


S = TypeVar("S", bound=Section)


def _layered(kind: type[S], section: Mapping[str, S], keys: Iterable[str]) -> S:
    layers = [section[key].model_dump(exclude_none=True) for key in (EACH, *keys) if key in section]
    return kind.model_validate({key: value for layer in layers for key, value in layer.items()})


class GateSettings(CaseLimits):
    scorers: dict[str, SliceLimits] = Field({}, description='Limits by scorer name; "*" means each one.')
    tags: dict[str, TagLimits] = Field({}, description='Limits by tag; "*" means each one.')
    classes: dict[Text, ClassLimits] = Field({}, description='Limits by expected label; "*" means each one.')
    max_drift: Share | Off | None = Field(
        None, description="Largest drop from the reference. Default: twice max_regression; false for none."
    )
    quarantine: list[Quarantine] | None = Field(None, description="Cases that run, but count in no rule.")
    min_macro_f1: Share | None = Field(None, description="Lowest allowed mean of the classes' F1.")
    pairwise: PairwiseLimits | None = Field(None, description="A judge compares outputs with the baseline's.")
    max_skipped: Share = Field(0.05, description="Largest share of cases that may be skipped.")
    max_errors: Share = Field(0.5, description="Largest share of trials that may be errors or unjudged.")
    min_compared: Share = Field(0.5, description="Smallest share of the cases that a comparison needs.")
    missing_baseline: Literal["warn", "fail", "run"] = Field("run", description="When there is no baseline.")
    max_cost: NotNegative | None = Field(None, description="Dollars per trial of the suite.")
    max_cost_increase: NotNegative | None = Field(None, description="As a share of the baseline's cost.")
    max_latency_p95: Positive | None = Field(None, description="Seconds per answer, 95th percentile.")
    protect: Flag | None = Field(
        None, description="true blocks every weakening, and false none. Default: those that a pass rests on."
    )
    warn: Flag = Field(False, description="Warn-only: say what would block, and exit 0.")

    @model_validator(mode="after")
    def _slices_have_limits(self) -> Self:
        for kind in SLICE_KINDS:
            for name in getattr(self, kind):
                own = self.limits_of(kind, name)
                warns = kind == "scorers" and getattr(own, "warn", None)
                waives_implied = warns and self.max_regression is not None
                if not (own.limits or waives_implied):
                    raise ValueError(f"{kind}.{name} sets no limit. Add one, such as max_regression: 0.05.")
        return self

    @property
    def every_case_must_pass(self) -> bool:
        """Whether no rule could block a drop in quality."""
        slices = [self.limits_of(kind, name) for kind in SLICE_KINDS for name in getattr(self, kind)]
        blocks_on_a_slice = any(not getattr(each, "warn", None) for each in slices)
        return not (self.limits.keys() & ON_QUALITY or blocks_on_a_slice or self.pairwise)

    @property
    def has_floors(self) -> bool:
        """Whether it sets one on quality, for the suite or for a slice."""
        sections = [self, *(each for kind in SLICE_KINDS for each in getattr(self, kind).values())]
        return any(key.startswith("min_") and key != "min_compared" for it in sections for key in it.limits)

    @property
    def drift_limit(self) -> float | None:
        if self.max_drift is None:
            return None if self.max_regression is None else 2 * self.max_regression
        return None if self.max_drift is False else self.max_drift

    def with_a_floor(self) -> Self:
        has_one = self.every_case_must_pass or self.min_pass_rate or self.min_mean_score
        return self if has_one else self.model_copy(update={"min_pass_rate": 1.0})

    def as_stored(self) -> "GateSettings":
        """A copy without what only a run needs, such as a judge and its settings."""
        return GateSettings.model_validate(self.model_dump(exclude_none=True), context=STORED)

    def check_slices(
        self,
        tags: Collection[str],
        scorers: Collection[str],
        classes: Collection[str],
        where: Callable[..., str],
    ) -> None:
        """Rejects a limit on a slice that does not exist, since it would never be checked."""
        if not classes and (self.classes or self.min_macro_f1 is not None):
            key = "classes" if self.classes else "min_macro_f1"
            place = where("gate", key)
            raise EvalgateError(f"{place}: gate.{key} needs labels. Add the scorer `type: label`.")
        kinds = (("tags", "tag", tags), ("scorers", "scorer", scorers), ("classes", "label", classes))
        for kind, noun, known in kinds:
            spelling = label_key if kind == "classes" else str
            for name in getattr(self, kind):
                if spelling(name) not in map(spelling, known) and not (name == EACH and known):
                    raise EvalgateError(
                        f"{where('gate', kind, name)}: gate.{kind}: '{name}' matches no {noun}. "
                        f"{suggest(name, sorted(known))}"
                    )

    def for_slice(self, kind: str, name: str) -> SliceLimits:
        """A tag's or a scorer's own limits, on top of those for "*"."""
        if kind == "tags":
            return _layered(TagLimits, self.tags, [name])
        return _layered(SliceLimits, self.scorers, [name])

    def for_class(self, label: str) -> ClassLimits:
        keys = [key for key in self.classes if label_key(key) == label_key(label)]
        return _layered(ClassLimits, self.classes, keys)

    def limits_of(self, kind: str, name: str) -> Section:
        return self.for_class(name) if kind == "classes" else self.for_slice(kind, name)
