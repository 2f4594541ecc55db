"""The studies that compare scores: ablation, cold start and pruning."""

from typing import Any

from bench.results.records import Claim
from bench.studies.lab import Lab, claim_beats, claim_higher, design

type Findings = tuple[list[dict[str, Any]], list[Claim]]

BEATS_WHITENING = "Relational training beats whitening alone (our control, not the paper's)"
MARGINAL = 0.05
"""Our reading of "little impact" and "a marginal drop": at most this share of R@20 is lost."""


def ablation(lab: Lab) -> Findings:
    arms = {
        "frozen": "frozen",
        "whitened": "whitened",
        "-ITC&CIC": "fine-tuned",
        "-ITC": "without-itc",
        "-RP": "unpruned",
        "CIRP": "full",
    }
    found = {model: lab.measure(arm) for model, arm in arms.items()}
    lab.notes.append("-ITC&CIC has all of CIRP but the relations, so only a gain over that row is due to them")
    if found["CIRP"].provenance.details.get(design()["ratio_setting"]) == 0:
        lab.notes.append("validation queries chose no pruning, so -RP is CIRP itself")
    return [{"model": model, **each.cells()} for model, each in found.items()], [
        claim_beats("ITC and CIC together beat the encoder that they start from", found["CIRP"], found["-ITC&CIC"]),
        claim_beats("Without ITC, CIRP is worse", found["CIRP"], found["-ITC"]),
        claim_beats("CIC alone is worse than no pre-training at all", found["-ITC&CIC"], found["-ITC"]),
        claim_beats("Pruning raises the score", found["CIRP"], found["-RP"]),
        claim_beats(BEATS_WHITENING, found["CIRP"], found["whitened"]),
    ]


def cold(lab: Lab) -> Findings:
    lab.notes.append("every row is scored on the cold queries and candidates, so only the training differs")
    found = {"frozen": lab.measure("frozen", asked="cold"), "whitened": lab.measure("whitened", None, "cold", "cold")}
    for model, arm in (("fine-tuned", "fine-tuned"), ("CIRP-RP", "unpruned")):
        found |= {
            f"{model}, {trained}": lab.measure(arm, trained=trained, asked="cold") for trained in ("warm", "cold")
        }
    unseen, seen = found["CIRP-RP, cold"], found["CIRP-RP, warm"]
    return [{"model": model, **each.cells()} for model, each in found.items()], [
        claim_beats(
            "On unseen items, CIRP still beats the encoder that it starts from", unseen, found["fine-tuned, cold"]
        ),
        claim_beats(f"{BEATS_WHITENING}, on unseen items", unseen, found["whitened"]),
        claim_higher(
            f"Being unseen costs little (taken as under {MARGINAL:.0%})",
            unseen.hits,
            (1 - MARGINAL) * seen.hits,
            unseen.clusters,
            f"R@20, against {1 - MARGINAL:.0%} of the warm model's:",
        ),
    ]


def pruning(lab: Lab) -> Findings:
    ratios = design()["pruning_ratios"]
    found = {("none", 0.0): lab.measure("unpruned")}
    for ratio in ratios:
        for kind in ("learned", "random"):
            found[kind, ratio] = lab.measure(f"{kind}-pruning", {design()["ratio_setting"]: ratio})
    rows = [
        {
            "pruning": kind,
            "ratio": ratio,
            **each.cells(),
            "training pairs": each.provenance.details["training_pairs"],
            "training seconds": round(float(each.provenance.details["train_seconds"]), 1),
        }
        for (kind, ratio), each in found.items()
    ]
    whole, most, middle = found["none", 0.0], found["learned", ratios[-1]], ratios[len(ratios) // 2]
    share = most.provenance.details["train_seconds"] / max(whole.provenance.details["train_seconds"], 1e-9)
    bounded = bool(lab.setup.plan(design()["subject"]).config[design()["step_bound_setting"]])
    return rows, [
        claim_beats(f"Light pruning ({ratios[0]:.0%}) raises the score", found["learned", ratios[0]], whole),
        claim_higher(
            f"Pruning {ratios[-1]:.0%} costs only a marginal drop (taken as under {MARGINAL:.0%})",
            most.hits,
            (1 - MARGINAL) * whole.hits,
            whole.clusters,
            f"R@20, against {1 - MARGINAL:.0%} of the unpruned model's:",
        ),
        Claim(
            statement=f"Pruning {ratios[-1]:.0%} cuts training to about a tenth (taken as under a fifth)",
            verdict="not settled" if bounded else "held" if share < 0.2 else "did not hold",
            evidence=f"{share:.0%} of the time" + ", but this profile bounds the number of steps" * bounded,
        ),
        claim_beats(
            f"Learned pruning removes noise first: at {middle:.0%} it beats random pruning",
            found["learned", middle],
            found["random", middle],
        ),
    ]
