"""The table of `evalgate compare`: for the terminal, as Markdown and as a page."""

from collections.abc import Iterator
from html import escape

from evalgate.core.check import figure, signed
from evalgate.gating.variants import Variant, Variants
from evalgate.reporting import escaping
from evalgate.reporting.page import static_page
from evalgate.reporting.wording import why_in_a_line
from evalgate.util.phrases import clip, count, listed
from evalgate.util.values import as_text

HEADINGS = (
    "Variant",
    "Score",
    "Change",
    "95% interval",
    "Cost of the suite",
    "Latency (p95)",
    "Cases lost",
    "Qualifies",
)
MAX_LOST_ON_PAGE = 100


def _cells(variant: Variant, variants: Variants) -> list[str]:
    """A variant's cells in the table, all but its name."""
    interval, qualifies = variant.interval, any(variant is each for each in variants.within_limit)
    return [
        figure(variant.run.report.mean_score),
        signed(variant.change) if interval and variant.change is not None else "–",
        " to ".join(map(signed, interval)) if interval else "–",
        figure(variant.cost, "dollars"),
        figure(variant.run.stats.latency_p95, "seconds"),
        f"{len(variant.lost):,}" if interval else "–",
        "cheapest" if variant is variants.cheapest else "yes" if qualifies else "no",
    ]


def _remarks(variants: Variants) -> Iterator[str]:
    for variant in variants.every:
        if variant.lost:
            ids = listed((each.new.id for each in variant.lost), 10)
            yield f"{variant.name} loses {count(len(variant.lost), 'case')}: {ids}."
        if variant.caveat:
            yield f"{variant.name} cannot be chosen. {variant.caveat}"
    limit = f"within max_regression ({variants.max_regression:g}) of the first"
    if cheapest := variants.cheapest:
        yield f"The cheapest whose interval stays {limit}: {cheapest.name}"
    elif variants.within_limit:
        names = listed((each.name for each in variants.within_limit), 20)
        yield f"No cost is known. These stay {limit}: {names}"


def plain(variants: Variants) -> str:
    rows = [
        HEADINGS,
        *((escaping.one_line(each.name, 60), *_cells(each, variants)) for each in variants.every),
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([*lines, "", *(escaping.one_line(remark, 1000) for remark in _remarks(variants))])


def markdown(variants: Variants) -> str:
    rows = [HEADINGS, ("---", *["--:"] * (len(HEADINGS) - 1))]
    rows += [(escaping.cell(each.name), *_cells(each, variants)) for each in variants.every]
    table = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return "\n\n".join([table, *map(escaping.prose, _remarks(variants))]) + "\n"


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{escape(escaping.visible(text))}</{tag}>"


def _lost_cases(variant: Variant, first: Variant) -> Iterator[str]:
    yield _element("h2", f"{variant.name} loses {count(len(variant.lost), 'case')}")
    for change in variant.lost[:MAX_LOST_ON_PAGE]:
        title = _element("summary", f"{change.new.id}: {figure(change.before)} → {figure(change.after)}")
        sides = [
            ("Input", change.new.input),
            (first.name, change.old.output),
            (variant.name, change.new.worst.output),
        ]
        texts = "".join(
            f"<div>{_element('h3', name)}{_element('pre', clip(as_text(text), 5000))}</div>"
            for name, text in sides
        )
        why = _element("p", why_in_a_line(change.new))
        yield f'<details>{title}<div class="sides">{texts}</div>{why}</details>'
    if more := variant.lost[MAX_LOST_ON_PAGE:]:
        yield _element("p", f"… and {count(len(more), 'more case')}, which `--json` lists.")


def page(variants: Variants) -> str:
    rows = ["".join(_element("th", heading) for heading in HEADINGS)]
    rows += [
        "".join(_element("td", cell) for cell in (each.name, *_cells(each, variants)))
        for each in variants.every
    ]
    table = f'<div class="scroll"><table><tr>{"</tr><tr>".join(rows)}</tr></table></div>'
    first = variants.every[0]
    title = f"{first.run.report.suite}: {count(len(variants.every), 'variant')}"
    remarks = "".join(_element("p", remark) for remark in _remarks(variants))
    lost = (part for variant in variants.every if variant.lost for part in _lost_cases(variant, first))
    header = f"<header>{_element('h1', title)}{table}{remarks}</header>"
    return static_page(title, f"{header}<main>{''.join(lost)}</main>")
