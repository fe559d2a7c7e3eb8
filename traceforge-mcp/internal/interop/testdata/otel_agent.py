"""Export one agent run with the OpenTelemetry SDK, and print its trace id.

The exporter is set up by the standard environment variables alone. Each span
goes in a request of its own, so children arrive before their parent.
"""

import contextlib

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

USAGE = {"gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 80}


def main() -> None:
    provider = TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter()))
    span = provider.get_tracer("interop").start_as_current_span

    with span("invoke_agent refunds", attributes=USAGE) as run:
        run.set_attribute("gen_ai.operation.name", "invoke_agent")
        run.set_attribute("gen_ai.agent.name", "refunds")
        with span("chat gpt-4o", attributes=USAGE) as chat:
            chat.set_attribute("gen_ai.operation.name", "chat")
            chat.set_attribute("gen_ai.request.model", "gpt-4o")
            chat.set_attribute("gen_ai.response.finish_reasons", ["tool_calls"])
        with contextlib.suppress(ValueError), span("execute_tool issue_refund") as call:
            call.set_attribute("gen_ai.operation.name", "execute_tool")
            call.set_attribute("gen_ai.tool.name", "issue_refund")
            call.set_attribute("gen_ai.tool.call.arguments", '{"amount": 12.0}')
            raise ValueError("the order is closed")

    provider.shutdown()
    print(f"{run.get_span_context().trace_id:032x}")


if __name__ == "__main__":
    main()
