"""Which words bear the cost of a disturbed order, in each language and on average?"""

from dataclasses import dataclass, field

from glotlab.findings import Findings
from glotlab.order.breakdown import END, ORDERED_GROUPS, POINT
from glotlab.order.curves import Points
from glotlab.order.grid import Experiment


@dataclass(frozen=True)
class Breakdown(Experiment):
    learner: None = field(default=None, init=False)  # It has no models of its own, and reads every learner's.

    def analyse(self, points: Points) -> Findings:
        """A group that a language lacks adds nothing to its ΔS, so it counts as 0 and the means still add up."""
        parts, grouping = points.breakdown, [*POINT, "by"]
        languages = parts.groupby(grouping, sort=False, dropna=False)["language"].transform("nunique")
        by_group = parts.assign(delta=parts["delta"] / languages, languages=languages)
        means = by_group.groupby([*grouping, "group"], sort=False, dropna=False, as_index=False).agg(
            languages=("languages", "first"), words=("words", "sum"), delta=("delta", "sum")
        )
        # Sort the groups, since one that the first language lacks would otherwise come last.
        blocks = means.groupby(grouping, sort=False, dropna=False).ngroup()
        ranks = [ORDERED_GROUPS.index(group) if group in ORDERED_GROUPS else -1 for group in means["group"]]
        means = means.assign(block=blocks, rank=ranks).sort_values(["block", "rank", "group"])[means.columns]
        ends = parts[(parts["group"] == END) & (parts["by"] == "position")].drop(columns=["by", "group"])
        return Findings({}, {"parts": parts, "means": means, "end_token": ends})


EXPERIMENT = Breakdown
