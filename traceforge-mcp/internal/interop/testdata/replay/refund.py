"""A tool that pays a refund over HTTPS, once by each common client.

refund.py URL AMOUNT
"""

import asyncio
import json
import sys
import urllib.request

import aiohttp
import httpx
import requests
import stripe

base, amount = sys.argv[1], int(sys.argv[2])
url, key = base + "/v1/refunds", "made-up-payments-key-0001"
header = {"Authorization": "Bearer " + key}


async def by_aiohttp():
    async with aiohttp.ClientSession(headers=header) as session:
        response = await session.post(url, json={"amount": amount})
        return await response.json()


def by_urllib():
    request = urllib.request.Request(url, json.dumps({"amount": amount}).encode(), header)
    with urllib.request.urlopen(request) as response:
        return json.load(response)


stripe.api_key, stripe.api_base, stripe.enable_telemetry = key, base, False
print("urllib", by_urllib()["id"])
print("requests", requests.post(url, files={"claim": f"{amount}"}, headers=header).json()["id"])
print("httpx", httpx.post(url, data={"amount": amount}, params={"api_key": key}).json()["id"])
print("aiohttp", asyncio.run(by_aiohttp())["id"])
print("stripe", stripe.Refund.create(amount=amount).id)
