"""The kernel: whole series in, addable sums out.

survey_part -> make_plan          what must be decided from all parts together
panel.align                       times to slots of one timeline, with steps, scales and checks
tally_part, pair_part             sums for a report, or for a comparison
"""

from aheadscore.scoring.bins import Bin, assign_bins
from aheadscore.scoring.pairs import Pairs, pair_part
from aheadscore.scoring.plan import Plan, make_plan
from aheadscore.scoring.summing import tally_part
from aheadscore.scoring.survey import survey_part
from aheadscore.scoring.tally import Tally

__all__ = [
    "Bin",
    "Pairs",
    "Plan",
    "Tally",
    "assign_bins",
    "make_plan",
    "pair_part",
    "survey_part",
    "tally_part",
]
