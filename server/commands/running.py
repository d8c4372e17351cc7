"""Commands that run the service, and speak to it."""

import sys
import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from ...core.errors import NotFound, Unavailable
from ...core.events import DEFAULT_SOURCE
from ..printing import print_explanation, print_fields, print_json, print_rows, print_second_opinions
from .options import EffortOption, HomeOption, JsonOption, SeedOption, SourceOption, SubjectOption, home_at

app = typer.Typer()
app.add_typer(keys := typer.Typer(no_args_is_help=True), name="keys", help="Make, list, rotate and revoke API keys.")
app.add_typer(neo4j := typer.Typer(no_args_is_help=True), name="neo4j", help="Reach the home's Neo4j.")
app.add_typer(webhook := typer.Typer(no_args_is_help=True), name="webhook", help="Push alerts to a pager or chat.")

HttpPortOption = Annotated[
    int | None,
    typer.Option(min=0, max=65535, help="For the console and REST. By default the last one used, first 8080."),
]
PortOption = Annotated[
    int | None, typer.Option(min=0, max=65535, help="For gRPC. By default the last one used, first 50051.")
]


@app.command()
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop at the end, instead of staying up.")] = False,
    customers: Annotated[int, typer.Option(min=200)] = 600,
    effort: EffortOption = 0.4,
    seed: SeedOption = 0,
    port: PortOption = None,
    http_port: HttpPortOption = None,
    home: HomeOption = None,
) -> None:
    """Simulate a bank, import, train, serve, replay live traffic, and show a ring with its explanation."""
    from ...training.recipe import Recipe
    from ..demo import demo_home, run_demo
    from ..serving import Ports

    own = demo_home(home_at(home), named=home is not None)
    run_demo(own, customers, Recipe(seed, effort=effort), Ports(port, http_port), stay_up=not then_exit)


@app.command()
def serve(port: PortOption = None, http_port: HttpPortOption = None, home: HomeOption = None) -> None:
    """Run the service, with its own Neo4j unless NEO4J_URI names one."""
    from ...core import logs
    from ...engine.cluster import private_ray
    from ...graph.neo4j_early import neo4j_ahead
    from ...sources.kafka import Kafka
    from ..limits import RateLimiter
    from ..tls import Listen

    # A mistake in the settings shows at once, before anything has started.
    Listen.of(place := home_at(home)).tls(place)
    RateLimiter(place)
    if kafka := Kafka.of(place):
        kafka.properties(place)
    logs.start()
    with neo4j_ahead(place) as (address, lease):
        from .. import serving  # Neo4j starts meanwhile

        with serving.claim_home(place), private_ray():
            serving.serve(place, address, serving.Ports(port, http_port), starting=lease)


@app.command()
def status(
    wait: Annotated[float, typer.Option(help="Seconds to wait for the service to be ready.")] = 0,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Say how the service is doing. Exits with 0 once it is ready."""
    from ..client import Client

    until = time.monotonic() + wait
    while True:
        try:
            with Client.for_home(home_at(home).path) as client:
                fields = msgspec.structs.asdict(client.status(timeout_s=5))
        except Unavailable as error:
            fields = {"ready": False, "problems": [str(error)]}
        if fields["ready"] or time.monotonic() >= until:
            break
        time.sleep(0.2)
    (print_json if as_json else print_fields)(fields)
    raise typer.Exit(0 if fields["ready"] else 1)


@app.command()
def explain(
    id: str,
    subject: SubjectOption = "",
    plots: Annotated[Path | None, typer.Option(help="Write the shap library's plots into this folder.")] = None,
    source: SourceOption = DEFAULT_SOURCE,
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Explain a past decision in full."""
    from ..client import Client

    with Client.for_home(home_at(home).path) as client:
        explanation = client.explain(id, source, subject=subject, plots=plots is not None, timeout_s=600)
    if plots:
        plots.mkdir(parents=True, exist_ok=True)
        for plot in explanation.plots:
            (plots / f"{plot.name}.svg").write_text(plot.svg, encoding="utf-8")
        explanation.plots = []
    if as_json:
        fields = msgspec.to_builtins(explanation)
        print_json(fields.pop("decision") | fields)
    else:
        print_explanation(explanation)
        print_second_opinions(explanation)


@keys.command()
def create(
    name: str,
    role: Annotated[str, typer.Option(help="switch, investigator or admin.")],
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a new key. It is stored hashed, and cannot be shown again."""
    from ..keys import Keys

    key = Keys(home_at(home)).create(name, role)
    print_json({"name": name, "role": role, "key": key}) if as_json else print(key)


@keys.command("list")
def list_keys(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Show each key's name and role, and when a rotated one ends."""
    from ..keys import Keys

    print_rows(msgspec.to_builtins(Keys(home_at(home)).all()), as_json)


@keys.command()
def rotate(
    name: str,
    overlap: Annotated[str, typer.Option(help="How long the old key goes on working, such as 0s, 90m or 7d.")] = "24h",
    home: HomeOption = None,
    as_json: JsonOption = False,
) -> None:
    """Print a new key of the same name and role."""
    from ...core.clock import parse_duration
    from ..keys import Keys

    key = Keys(home_at(home)).rotate(name, parse_duration("--overlap", overlap))
    print_json({"name": name, "key": key}) if as_json else print(key)


@keys.command()
def revoke(name: str, home: HomeOption = None) -> None:
    """A running service refuses the key at once, and any older one of its name."""
    from ..keys import Keys

    Keys(home_at(home)).revoke(name)


@webhook.command("set")
def set_webhook(
    least_score: Annotated[float, typer.Option(min=0, max=100, help="Blocks are pushed whatever their score.")] = 90,
    console_url: Annotated[str, typer.Option(help="Where people reach the console, for a link in each message.")] = "",
    home: HomeOption = None,
) -> None:
    """Ask for the address, which is a secret for most chats, and print the secret that signs the messages."""
    from ..webhook import Webhook

    url = typer.prompt("URL", hide_input=True, err=True) if sys.stdin.isatty() else sys.stdin.readline()
    print(Webhook.set(home_at(home), url.strip(), least_score, console_url.rstrip("/")).secret)


@webhook.command("test")
def try_webhook(home: HomeOption = None) -> None:
    """Send one message."""
    from ..webhook import Webhook

    if (hook := Webhook.load(home_at(home))) is None:
        raise NotFound("No webhook is set. Run: ringfence webhook set")
    hook.send(f"test-{time.time_ns()}", {"type": "test", "text": "Ringfence: this is a test"})
    print("Delivered")


@webhook.command("remove")
def remove_webhook(home: HomeOption = None) -> None:
    """Push no more."""
    from ..webhook import Webhook

    Webhook.remove(home_at(home))


@neo4j.command()
def info(home: HomeOption = None, as_json: JsonOption = False) -> None:
    """Print the Bolt address and the log-in."""
    from dataclasses import asdict

    from ...graph.neo4j_server import running_neo4j

    if (address := running_neo4j(place := home_at(home))) is None:
        raise Unavailable(f"The Neo4j of {place.path} is not running. It runs as long as ringfence serve does")
    (print_json if as_json else print_fields)(asdict(address))
