"""Prints results in the terminal. Names and values are never read as markup or control codes."""

from __future__ import annotations

import re
import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import click
import numpy as np

from crossmine.rules.english import English, points
from crossmine.rules.model import Model, decide
from crossmine.rules.rule import Rule
from crossmine.schema.question.scale import Scale

if TYPE_CHECKING:
    from crossmine.commands.evaluation import Evaluation, Result
    from crossmine.loaders.load import Loaded
    from crossmine.rules.version import Notes, Skill, Version
    from crossmine.schema.graph import Rewritten

CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
TITLES = {"auc": "ROC AUC", "rmse": "RMSE", "mae": "mean absolute error", "brier": "Brier score"}
KINDS = {"rules": "a rule list", "scorecard": "a scorecard", "regression": "a regression"}
UNTESTED = "Too little happens after the cut-offs to test whether these are rewritten"
MAX_CONFUSION = 12  # Classes, for a matrix that fits on a screen.
LISTED_CLASSES = 8  # The likeliest, on one line.


def printable(text: str) -> str:
    return CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def say(
    text: str = "", *, bold: bool = False, colour: str | None = None, err: bool = False
) -> None:
    click.secho(printable(text), bold=bold or None, fg=colour, err=err)


def table(rows: Sequence[Sequence[object]]) -> None:
    """The first row is the header. The first column is aligned left, and the others right."""
    cells = [["" if cell is None else str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for number, (first, *rest) in enumerate(cells):
        right = (cell.rjust(width) for cell, width in zip(rest, widths[1:], strict=True))
        say(f"  {'  '.join([first.ljust(widths[0]), *right])}".rstrip(), bold=number == 0)


def version(shown: Version) -> None:
    model, counts = shown.model, shown.counts
    sample = ""
    if counts.sampled < counts.labelled:
        fitted = max(counts.sampled, counts.fitted)
        sample = f" ({counts.sampled:,} were searched, and {fitted:,} fitted)"
    say(
        f"{shown.task.name}, version {shown.version}: {KINDS[model.kind]} for {shown.task.label}",
        bold=True,
    )
    say(
        f"Trained {shown.trained_at:%Y-%m-%d %H:%M %Z} on {counts.labelled:,} rows of"
        f" {shown.task.table}{sample}."
    )
    if model.graph.question:
        wrapped(question(shown))
    if counts.unsettled:
        say(f"{counts.unsettled:,} rows within the horizon were left out.")
    say()
    rules(model)
    _section("Rules by the types of their columns:", by_types(model))
    _section("From the task's knowledge:", shown.notes.remarks)
    say()
    own, baseline = sorted(shown.figures.items(), key=lambda item: "baseline" in item[0])
    say(f"On the training rows, {title(own[0])} is {own[1]:.3f} (baseline {baseline[1]:.3f}).")
    if claim := shown.history.claim:
        say(f"It claims {claimed(claim.skill)}, which its track record will be held to.")
    notes(shown.notes)
    say()
    if shown.view:
        say(f"Scores: SELECT * FROM {shown.view};", bold=True)
    else:
        say(
            "This version is not being served. To serve it: crossmine promote"
            f" {shown.task.name} --version {shown.version}"
        )


def question(shown: Version) -> str:
    """What a question's label is of, and the cut-offs at which its rows were taken."""
    graph, schedule = shown.model.graph, shown.history.schedule
    scale, tables = Scale(graph), " and ".join(shown.task.event_tables)
    said = (
        f"The label is of their {tables} rows in the {scale.length(scale.horizon)} from a cut-off."
    )
    if not schedule or shown.history.present is None:
        return said
    last = scale.ticks(shown.history.present) - scale.horizon
    cutoffs = [scale.words(cutoff) for cutoff in schedule.cutoffs if cutoff <= last]
    if len(cutoffs) == 1:
        said += f" The one cut-off is {cutoffs[0]}."
    else:
        said += f" The {len(cutoffs):,} cut-offs run from {cutoffs[0]} to {cutoffs[-1]}."
    if schedule.thinning > 1:
        said += f" Each took one row in {schedule.thinning:,}."
    if unknown := shown.counts.unknown:
        said += f" {unknown:,} more rows were left out, as their label is NULL."
    return said


def rules(model: Model) -> None:
    say(how_to_read(model))
    if model.kind == "rules":
        _rule_list(model)
    else:
        _scorecard(model)
    say(base(model))


def _rule_list(model: Model) -> None:
    english = English(model.graph)
    if model.rules:
        say("Coverage and precision are of all training rows.")
    for number, rule in enumerate(model.rules, 1):
        figures = f"(coverage {rule.coverage:.1%}, precision {rule.precision:.1%} for {rule.label})"
        say(f"{number:>4}. {outcome(model, rule)}  {figures}", bold=True)
        for place, premise in enumerate(english.premises(rule)):
            wrapped(premise, "       and " if place else "        if ")


def _scorecard(model: Model) -> None:
    """A line for each rule, and two for each feature: its name, and then its numbered bands."""
    english, label = English(model.graph), None
    for entry in model.entries():
        number, first = next(iter(entry.items()))
        if len(model.classes) > 2 and first.label != label:
            label = first.label
            say(f"For {label}:", bold=True)
        if first.band:
            wrapped(english.feature(first.features()[0]), "  ")
            cells = (f"{number}. {english.band(band)}" for number, band in entry.items())
            wrapped("   ".join(cells), "      ")
        else:
            wrapped(english.rule(first), f"  {number}. {points(first.points)} if ")


def how_to_read(model: Model) -> str:
    if not model.rules:
        what = "the class frequencies" if model.classes else "the mean"
        return f"No rule is worth having, so every target gets {what}."
    if model.kind == "rules":
        return (
            "The first rule that holds decides, and its probability is of the rows that reach it."
        )
    total = "the prediction"
    if model.classes:
        total = f"the log-odds of {model.classes[1] if len(model.classes) == 2 else 'each class'}"
    sentence = f"The points of the bands and rules that hold add up to {total}."
    if any(rule.band and rule.term for rule in model.rules):
        sentence += " Where a band has two, they run evenly from its start to its end."
    return sentence


def by_types(model: Model) -> list[str]:
    groups: dict[str, list[str]] = {}
    for number, rule in enumerate(model.rules, 1):
        groups.setdefault(" and ".join(model.types(rule)) or "untyped", []).append(str(number))
    lines = [f"{types}: {', '.join(numbers)}" for types, numbers in sorted(groups.items())]
    return lines if set(groups) != {"untyped"} else []


def outcome(model: Model, rule: Rule) -> str:
    """What follows when a rule holds."""
    if model.kind != "rules":
        speaks_for = f" for {rule.label}" if model.classes else ""
        return points(rule.points) + speaks_for
    predicted = int(decide(np.array(rule.probabilities), model.costs))
    return f"{model.classes[predicted]}, with probability {rule.probabilities[predicted]:.2f}"


def base(model: Model) -> str:
    pairs = list(zip(model.classes, model.base, strict=False))
    if model.kind == "rules":
        likeliest = sorted(pairs, key=lambda pair: -pair[1])[:LISTED_CLASSES]
        return "Otherwise: " + ", ".join(f"{c} {p:.2f}" for c, p in likeliest)
    if not model.classes:
        floor = "" if model.floor is None else f". No prediction is below {model.floor:g}."
        return f"Base points: {points(model.base[0])}{floor}"
    shown = pairs[1:] if len(pairs) == 2 else pairs
    return "Base points: " + ", ".join(f"{p:+.2f} for {c}" for c, p in shown)


def notes(shown: Notes) -> None:
    if shown.cuts:
        say("\nWhat each target sees, as of its cut-off:")
        rows = [
            (c.table, c.how, None if c.hidden is None else f"{c.hidden:.0%}") for c in shown.cuts
        ]
        table([("table", "cut", "hidden"), *rows])
    rewriting(shown.rewritten, shown.untested)
    said = set(map(str, shown.rewritten))
    reasons: dict[str, list[str]] = {}
    for subject, reason in shown.skipped.items():
        if subject not in said:
            reasons.setdefault(reason, []).append(subject)
    _section(
        "Skipped:",
        (f"{', '.join(subjects)} ({reason})" for reason, subjects in sorted(reasons.items())),
    )
    if shown.indexes:
        say("\nThese indexes would let the view score single keys quickly (then promote it again):")
        say("\n".join(f"  {index}" for index in shown.indexes))
    leaks(shown.leaks)


def rewriting(rewritten: list[Rewritten], untested: list[str]) -> None:
    _section(
        "Left out, as they are rewritten after the cut-off (`fixed` in the task vouches for one):",
        (f"{found}: {found.evidence}." for found in rewritten),
    )
    if untested:
        say()
        wrapped(f"{UNTESTED}: {', '.join(untested)}.")


def leaks(found: list[str]) -> None:
    for leak in found:
        say(
            f"\nLIKELY LEAK: {leak}. If that is known only afterwards, add it to `ignore`.",
            bold=True,
            colour="red",
        )


def evaluation(shown: Evaluation) -> None:
    sample = f", a sample of {shown.labelled:,}" if shown.sampled < shown.labelled else ""
    say(f"{shown.name}: {shown.tested:,} held-out rows{sample}, by {shown.method}", bold=True)
    results = shown.models | {
        "majority baseline" if shown.classes else "mean baseline": shown.baseline
    }
    titles = next(iter(results.values())).figures
    rows = [(title(name), *(figure(r, name) for r in results.values())) for name in titles]
    table([("", *results), *rows, ("rules", *(f"{r.rules:.0f}" for r in results.values()))])
    for kind, result in shown.models.items() if 0 < len(shown.classes) <= MAX_CONFUSION else ():
        say(f"\nConfusion matrix of {kind}:")
        lines = [
            (label, *counts) for label, counts in zip(shown.classes, result.confusion, strict=True)
        ]
        table([("actual \\ predicted", *shown.classes), *lines])
    rewriting(shown.rewritten, shown.untested)
    leaks(shown.leaks)


def figure(result: Result, measure: str) -> str | None:
    spread = f" ± {result.spread[measure]:.3f}" if measure in result.spread else ""
    return f"{result.figures[measure]:.3f}{spread}" if measure in result.figures else None


def loaded(shown: Loaded) -> None:
    say(f"Loaded schema {shown.schema}", bold=True)
    for name, facts in shown.tables.items():
        key = f"key ({', '.join(facts.key)})" if facts.key else "no key found"
        say(f"  {name}: {facts.rows:,} rows, {key}")
        if not shown.task:
            wrapped(", ".join(f"{column} {type}" for column, type in facts.types.items()), "      ")
            for columns, parent in facts.references.items():
                say(f"      ({columns}) references {parent}")
    _section("Notes:", shown.notes)


def claimed(skill: Skill) -> str:
    return f"{title(skill.measure)} {skill.value:.3f} ± {skill.error:.3f}"


def title(measure: str) -> str:
    return TITLES.get(measure, measure.replace("_", " "))


def _section(heading: str, lines: Iterable[str]) -> None:
    for number, line in enumerate(lines):
        if not number:
            say(f"\n{heading}")
        wrapped(line, "  ")


def wrapped(text: str, prefix: str = "") -> None:
    """Wrapped for a terminal. In a pipe each stays on one line, for grep."""
    if sys.stdout.isatty():
        width = max(40, shutil.get_terminal_size().columns)
        say(
            textwrap.fill(
                text, width, initial_indent=prefix, subsequent_indent=" " * (len(prefix) + 2)
            )
        )
    else:
        say(prefix + text)
