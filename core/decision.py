"""The answer to a payment, log-in or staff session, as it is stored and as `--json` prints it."""

import msgspec

ACTIONS = ("allow", "step_up", "review", "block")
BASELINE_VERSION = "baseline"
TOP_REASONS = 5


class Components(msgspec.Struct, gc=False):
    """What each group of signals added to the log-odds. None where it had nothing to say."""

    behavior: float | None = None
    graph: float | None = None
    threat: float | None = None


class Reason(msgspec.Struct, gc=False):
    code: str
    text: str
    contribution: float


class Node(msgspec.Struct, gc=False):
    id: str
    label: str
    key: str


class Edge(msgspec.Struct, gc=False):
    source: str
    target: str
    type: str
    seq: int
    time: str
    weight: float
    transaction_id: str | None = None
    amount: str | None = None
    currency: str | None = None


class Subgraph(msgspec.Struct):
    nodes: list[Node]
    edges: list[Edge]
    cypher: str


class Decision(msgspec.Struct, kw_only=True):
    id: str
    subject: str = "transaction"
    score: float
    probability: float | None = None
    action: str
    components: Components
    bias: float = 0.0
    reasons: list[Reason]
    subgraph: Subgraph | None = None
    behavior_risk: float | None = None  # these three are 0-100, like the score
    payer_risk: float | None = None
    payee_risk: float | None = None
    model_version: str
    degraded: bool = False
    called_for: str = "allow"  # by lists, rules and score, before the breaker, the channel and shadow mode
    shadow_action: str | None = None  # what the answer would have been
    policy_version: str = ""
    rescored: bool = False  # no answer, but the engine's later view of a degraded one

    @property
    def live_action(self) -> str:
        """The answer, as if not in shadow mode."""
        return self.shadow_action or self.action

    @property
    def is_flagged(self) -> bool:
        return self.action != "allow" or self.called_for != "allow"

    @property
    def raises_alert(self) -> bool:
        """A step-up that could not be asked for in time is an alert too."""
        held = self.live_action == "review"
        return held or ACTIONS.index(self.called_for) > ACTIONS.index("allow" if self.rescored else "step_up")


class Change(msgspec.Struct):
    code: str
    was: str
    instead: str


class Counterfactual(msgspec.Struct):
    changes: list[Change]
    score: float


class LocalView(msgspec.Struct):
    """LIME: what each signal adds in a linear model of the scores near this one."""

    weights: list[Reason]
    r_squared: float


class SurrogateView(msgspec.Struct):
    path: list[str]
    score: float
    tree: str
    agreement: float
    r_squared: float


class Plot(msgspec.Struct):
    name: str
    svg: str


class Inspection(msgspec.Struct):
    """A quick look at any stored event. Where no engine had decided it, the decision is `rescored`."""

    decision: Decision
    baseline: list[Reason]  # how it compares with the same person's past


class Explanation(msgspec.Struct, kw_only=True):
    """The stored decision, with its subgraph, and what recomputing it from the journal gives."""

    decision: Decision
    contributions: list[Reason]  # every signal's; with the bias, they add up to the log-odds
    replayed_score: float
    score_without_edges: float
    lime: LocalView
    counterfactual: Counterfactual | None = None
    surrogate: SurrogateView | None = None
    plots: list[Plot] = []


encode_decision = msgspec.msgpack.Encoder().encode
decode_decision = msgspec.msgpack.Decoder(Decision).decode
