"""A support desk in Pydantic AI: a router, a templated prompt, two turns and a refund by HTTP."""

import json
import os
import urllib.request
from datetime import date
from pathlib import Path

from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from pydantic_ai import Agent

given = {
    "turns": [
        "I am Ann Lee, and order LN-4471 arrived damaged.",
        "Refund it to ann@acme.test, please.",
    ],
    "user": "customer-8812",
    "session": "chat-77",
}
if (path := os.environ.get("TRACEFORGE_REPLAY_INPUT")) and "OWN_INPUT" not in os.environ:
    given = json.loads(Path(path).read_text(encoding="utf-8"))

provider = TracerProvider()
trace.set_tracer_provider(provider)
if "OTEL_EXPORTER_OTLP_ENDPOINT" in os.environ:
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    Agent.instrument_all()

router = Agent(
    "openai-chat:gpt-4o-mini", name="router", instructions="Name the desk that should answer."
)


def issue_refund(email: str, amount: int) -> str:
    """Pay a refund."""
    body = json.dumps({"email": email, "amount": amount}).encode()
    try:
        with urllib.request.urlopen(os.environ["PAYMENTS_URL"] + "/refunds", body) as response:
            return response.read().decode()
    except OSError as error:
        return f"not paid: {error}"


history = []
for turn in given["turns"]:
    about = {"conversation_id": given["session"] or None, "metadata": {"user_id": given["user"]}}
    with trace.get_tracer("desk").start_as_current_span("turn"):
        desk = router.run_sync(turn, **about).output
        today = os.environ.get("TODAY", date.today())
        prompt = Path("prompt.txt").read_text().format(desk=desk, today=today)
        agent = Agent("openai:gpt-4o", name="support", instructions=prompt, tools=[issue_refund])
        result = agent.run_sync(turn, message_history=history, **about)
    history = result.all_messages()
    print(result.output)
provider.shutdown()
