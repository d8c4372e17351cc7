"""The shap library's own plots of a decision's contributions."""

import io
import textwrap
from collections.abc import Sequence

import matplotlib
import numpy as np
import shap
from matplotlib import pyplot

from ..core.decision import Plot, Reason

_SHOWN = 12


def shap_plots(bias: float, contributions: Sequence[Reason]) -> list[Plot]:
    matplotlib.use("agg")
    # Between two dollar signs, matplotlib would read a formula.
    names = [textwrap.fill(textwrap.shorten(reason.text, 130), 65).replace("$", r"\$") for reason in contributions]
    values, plots = np.array([reason.contribution for reason in contributions] or [0.0]), []
    explanation = shap.Explanation(values, bias, feature_names=names or ["no signal"])
    for name, draw in (("waterfall", shap.plots.waterfall), ("bar", shap.plots.bar)):
        draw(explanation, max_display=_SHOWN, show=False)
        pyplot.savefig(
            svg := io.StringIO(), format="svg", bbox_inches="tight", metadata={"Creator": None, "Date": None}
        )
        pyplot.close("all")
        plots.append(Plot(name, svg.getvalue()))
    return plots
