"""One dataset's page: its tables, what they cost, and what data lies behind them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from bench.evaluate.suggestions import MOST_QUERIES, TOP
from bench.evaluate.uncertainty import LEVEL
from bench.report.data_section import data_section
from bench.report.markup import bullets, metric_label, page, prose, table, text
from bench.report.overview import LEGEND, SMOKE_WARNING, conditions_sentence
from bench.report.quoted import DIFFERENCE, quoted
from bench.report.standings import HEADLINE, Row, Standings, few_candidates_warning
from bench.report.tables import Score, dataset_title
from bench.results.records import Board

FREQUENT = 10
"""A target is rare if the log has it, but fewer times than this."""


def dataset_page(shown: Sequence[Standings], earlier: Sequence[Standings], cost_figure: str, studies: str) -> str:
    board = shown[0].board
    blocks = [f"# {text(dataset_title(board))}", "[All datasets](README.md)"]
    if board.facts.synthetic:
        blocks += ["> This data is synthetic. Its scores say nothing about real shops."]
    blocks += [LEGEND]
    for standings in shown:
        blocks += _ranking(standings, "##")
    if cost_figure:
        blocks += ["## Quality against cost", f"![R@20 against seconds]({cost_figure})", _cost_sentence(shown)]
    for facts in {standings.board.facts.fingerprint: standings.board.facts for standings in shown}.values():
        blocks += data_section(facts)
    if studies:
        blocks += [f"## Studies\n\n[The paper's studies on this dataset]({studies})"]
    if earlier:
        blocks += ["## Other results", "These ran on other data, or with another profile or other protocol code."]
        for standings in earlier:
            blocks += _ranking(standings, "###")
    return page(*blocks)


def _ranking(standings: Standings, heading: str) -> list[str]:
    board = standings.board
    conditions, warning = board.conditions, few_candidates_warning(board)
    ranked = {"catalogue": ", among the whole catalogue", "bundles": ", among the items of the bundles"}
    blocks = [
        f"{heading} {conditions.setting.title()}{ranked[conditions.candidates] * (conditions.setting == 'warm')}",
        SMOKE_WARNING * (conditions.profile == "smoke"),
        f"> {text(warning)}" * bool(warning),
        f"{conditions_sentence(conditions)} {len(board.clusters):,} queries and {board.candidates:,} candidates"
        f"{' in a fold' * bool(conditions.folds)}; the training data has {board.corpus_items:,} items and "
        f"{board.relations:,} relations. Intervals resample {board.cluster_unit}. "
        f"Data fingerprint `{board.facts.fingerprint}`.",
        " ".join(map(prose, board.notes)),
    ]
    if standings.scored:
        rows = [_cells(standings, row) for row in standings.scored]
        used = [header for header in rows[0] if any(row[header] for row in rows)]
        blocks += [table(used, [[row[header] for header in used] for row in rows])]
        blocks += [DIFFERENCE * any("quoted" in header for header in used)]
        notes = _shared((row, note) for row in standings.scored for note in _notes(row))
        blocks += [bullets(f"{methods}: {note}." for methods, note in notes)]
        blocks += [f"{heading}# R@20 by kind of query", _breakdown(standings), *_variety(standings, heading)]
    unscored = _shared(
        (row, f"{result.outcome.status}: {result.outcome.reason}")
        for row in standings.rows
        for result in row.results
        if result.outcome.status != "ok"
    )
    return blocks + ([f"{heading}# Not scored", table(["Methods", "Why"], unscored)] if unscored else [])


def _shared(remarks: Iterable[tuple[Row, str]]) -> list[tuple[str, str]]:
    """Each distinct remark once, after the methods that it is about."""
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for row, remark in remarks:
        about[remark][row.label] = None
    return [(text(", ".join(labels)), prose(remark)) for remark, labels in about.items()]


def _cells(standings: Standings, row: Row) -> dict[str, str]:
    board, outcome, p_value = standings.board, row.scored[0].outcome, standings.p_value(row)
    spread = row.spread(HEADLINE)
    in_paper = board.facts.bundlerec and board.conditions.setting == "warm"
    if not standings.has_leader:
        verdict = ""
    elif p_value is None:
        verdict = "leader"
    else:
        verdict = ("tie" if p_value >= LEVEL else "lower") + (f", p={p_value:.3f}" if p_value >= 0.001 else "")
    return {
        "Family": row.latest.family,
        "Method": text(row.label),
        **{metric_label(metric): Score.of(standings, row, metric).markdown() for metric in standings.metrics},
        "R@20, 95% interval": "{:.3f} to {:.3f}".format(*standings.interval(row)),
        "R@20, s.d. over seeds": "" if spread is None else f"{spread:.4f} ({len(row.scored)} seeds)",
        "Against the leader": verdict,
        "Seconds": f"{row.seconds:.1f}",
        "Inputs": text(", ".join(outcome.inputs)),
        "Backbone": text(outcome.backbone),
        "Precision": text(outcome.details.get("precision", "")),
        "Paper's R@20 (quoted)": quoted()["main"].value(row.label, board.dataset, "R@20") if in_paper else "",
    }


def _notes(row: Row) -> list[str]:
    outcome = row.scored[0].outcome
    absent = outcome.details.get("without_vector")
    return [*outcome.notes, *([f"{absent:,} candidates have no vector"] if absent else [])]


def _breakdown(standings: Standings) -> str:
    board: Board = standings.board
    frequency, size = board.target_frequencies, board.bundle_sizes
    kinds = {
        "Target never in the log": frequency == 0,
        f"Rare: 1 to {FREQUENT - 1} times": (frequency > 0) & (frequency < FREQUENT),
        f"Frequent: {FREQUENT} or more": frequency >= FREQUENT,
        "Bundles of 2": size == 2,
        "Of 3 or 4": (size == 3) | (size == 4),
        "Of 5 or more": size >= 5,
    }
    kinds = {f"{name} ({int(chosen.sum()):,})": chosen for name, chosen in kinds.items() if chosen.any()}
    rows = [
        [text(row.label), *(f"{row.values(HEADLINE)[chosen].mean():.4f}" for chosen in kinds.values())]
        for row in standings.scored
    ]
    return table(["Method", *kinds], rows)


def _variety(standings: Standings, heading: str) -> list[str]:
    """Whether the rows suggest other kinds of product, or more of the same."""
    outside = standings.board.complement_queries
    rows = []
    for row in standings.scored:
        if top := row.scored[0].outcome.suggestions:
            recall = f"{row.values(HEADLINE)[outside].mean():.4f}" if len(outside) else "-"
            same = "-" if top.in_seed_category is None else f"{top.in_seed_category:.1%}"
            rows.append([text(row.label), recall, same, f"{top.coverage:.1%}"])
    if not rows:
        return []
    headers = [f"R@20, target in no seed's category ({len(outside):,})", "Suggestions in a seed's category", "Coverage"]
    return [
        f"{heading}# Complements, or more of the same?",
        table(["Method", *headers], rows),
        f"Suggestions are the first {TOP} for at most {MOST_QUERIES:,} evenly spaced queries. Coverage is the share of "
        "the candidates that is among them.",
    ]


def _cost_sentence(shown: Sequence[Standings]) -> str:
    machines = sorted({result.outcome.hardware for each in shown for row in each.scored for result in row.scored})
    return (
        "Seconds count training and embedding from nothing, with the methods that a row builds on, "
        "whether or not the work came from the cache; in the supervised setting, for one fold. "
        f"Hardware: {text('; '.join(machines))}."
    )
