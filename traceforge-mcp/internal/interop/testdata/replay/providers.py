"""An agent with one tool, on each provider's own SDK and on the frameworks over them.

Usage: providers.py CLIENT [ADDRESS]. With no address, the client takes it from its variable.
Every credential is made up, and the agent runs once without a stream and once with one.
"""

import json
import sys

ADDRESS = sys.argv[2] if len(sys.argv) > 2 else None
KEY = "made-up-key-1234"
SCHEMA = {"type": "object", "properties": {"order": {"type": "string"}}}


def lookup(order: str) -> str:
    """Finds an order."""
    return f"{order} has shipped"


def azure(task, stream):
    from openai import AzureOpenAI

    client = AzureOpenAI(api_key=KEY, api_version="2024-12-01-preview", azure_endpoint=ADDRESS)
    messages = [{"role": "user", "content": task}]
    tools = [{"type": "function", "function": {"name": "lookup", "parameters": SCHEMA}}]
    while True:
        if stream:
            with client.chat.completions.stream(
                model="gpt-4o", messages=messages, tools=tools
            ) as events:
                reply = events.get_final_completion()
            assert reply.usage is None, "the program did not ask for the usage"
        else:
            reply = client.chat.completions.create(model="gpt-4o", messages=messages, tools=tools)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = lookup(**json.loads(call.function.arguments))
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


def gemini(task, stream, **options):
    from google import genai

    client = genai.Client(http_options={"base_url": ADDRESS}, **(options or {"api_key": KEY}))
    # The SDK calls the tool itself, and keeps each chunk of a stream as a turn of the chat.
    chat = client.chats.create(model="gemini-2.5-flash", config={"tools": [lookup]})
    if stream:
        chunks = list(chat.send_message_stream(task))
        return chunks[-1].text
    return chat.send_message(task).text


def vertex(task, stream):
    from google.oauth2.credentials import Credentials

    return gemini(
        task, stream, vertexai=True, project="p", location="us-east1", credentials=Credentials(KEY)
    )


def bedrock(task, stream):
    import boto3

    client = boto3.client("bedrock-runtime", endpoint_url=ADDRESS)
    request = {
        "modelId": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "messages": [{"role": "user", "content": [{"text": task}]}],
        "toolConfig": {
            "tools": [{"toolSpec": {"name": "lookup", "inputSchema": {"json": SCHEMA}}}]
        },
    }
    while True:
        if stream:
            content = streamed_blocks(client.converse_stream(**request)["stream"])
        else:
            content = client.converse(**request)["output"]["message"]["content"]
        calls = [block["toolUse"] for block in content if "toolUse" in block]
        if not calls:
            return content[0]["text"]
        results = [
            {
                "toolResult": {
                    "toolUseId": c["toolUseId"],
                    "content": [{"text": lookup(**c["input"])}],
                }
            }
            for c in calls
        ]
        request["messages"] += [
            {"role": "assistant", "content": content},
            {"role": "user", "content": results},
        ]


def streamed_blocks(events):
    blocks = {}
    for event in events:
        if start := event.get("contentBlockStart"):
            blocks[start["contentBlockIndex"]] = start["start"]
        if piece := event.get("contentBlockDelta"):
            block, delta = (
                blocks.setdefault(piece["contentBlockIndex"], {"text": ""}),
                piece["delta"],
            )
            if "text" in delta:
                block["text"] += delta["text"]
            else:
                block["toolUse"]["input"] = json.loads(delta["toolUse"]["input"])
    return list(blocks.values())


def langchain(model, task, stream):
    from langchain_core.messages import HumanMessage, ToolMessage

    model, messages = model.bind_tools([lookup]), [HumanMessage(task)]
    while True:
        if stream:
            first, *rest = model.stream(messages)
            reply = sum(rest, first)
        else:
            reply = model.invoke(messages)
        if not reply.tool_calls:
            return reply.text
        messages += [
            reply,
            *(ToolMessage(lookup(**c["args"]), tool_call_id=c["id"]) for c in reply.tool_calls),
        ]


def langchain_openai(task, stream):
    from langchain_openai import ChatOpenAI

    return langchain(ChatOpenAI(model="gpt-4o", api_key=KEY), task, stream)


def langchain_anthropic(task, stream):
    from langchain_anthropic import ChatAnthropic

    return langchain(ChatAnthropic(model="claude-sonnet-4-6", api_key=KEY), task, stream)


def llamaindex(task, stream):
    from llama_index.core.llms import ChatMessage
    from llama_index.core.tools import FunctionTool
    from llama_index.llms.openai import OpenAI

    model, tools = (
        OpenAI(model="gpt-4o", api_key=KEY, api_base=ADDRESS),
        [FunctionTool.from_defaults(lookup)],
    )
    history = [ChatMessage(role="user", content=task)]
    while True:
        ask = model.stream_chat_with_tools if stream else model.chat_with_tools
        reply = ask(tools, chat_history=history, allow_parallel_tool_calls=True)
        if stream:
            *_, reply = reply
        calls = model.get_tool_calls_from_response(reply, error_on_no_tool_call=False)
        if not calls:
            return reply.message.content
        history.append(reply.message)
        for call in calls:
            result = lookup(**call.tool_kwargs)
            history.append(
                ChatMessage(
                    role="tool", content=result, additional_kwargs={"tool_call_id": call.tool_id}
                )
            )


agent = globals()[sys.argv[1]]
print(agent("whole", stream=False))
print(agent("streamed", stream=True))
