"""A deterministic OpenAI-style server in a process of its own, for the benchmarks that make calls.

python benchmarks/loopback.py PORT [LATENCY]
"""

import asyncio
import json
import math
import re
import socket
import subprocess
import sys
import time
import urllib.request
import zlib
from contextlib import contextmanager

from aiohttp import web


def serve(port, latency):
    seen = []

    async def complete(request):
        body = await request.json()
        prompt = body["messages"][-1]["content"]
        seen.append(number := zlib.crc32(json.dumps([body["messages"], body.get("seed")]).encode()))
        if latency:
            await asyncio.sleep(latency)
        letters = re.findall(r"^([A-Z])\. ", prompt, re.MULTILINE)
        odds = [1 + (number >> 3 * n) % 8 for n in range(len(letters))]
        top = [
            {"token": letter, "logprob": math.log(each / sum(odds))} for letter, each in zip(letters, odds, strict=True)
        ]
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "Agree"}}
        if body.get("logprobs") and letters:
            choice["message"]["content"] = "A"
            choice["logprobs"] = {"content": [{"token": "A", "logprob": -1, "top_logprobs": top}]}
        elif "seed" in body:
            choice["message"]["content"] = f"Remark {number}."
        usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": 1, "total_tokens": len(prompt) // 4 + 1}
        return web.json_response({"id": "1", "model": body["model"], "choices": [choice], "usage": usage})

    async def count(request):
        return web.json_response(len(seen))

    app = web.Application()
    app.add_routes([web.post("/v1/chat/completions", complete), web.get("/v1/count", count)])
    web.run_app(app, host="127.0.0.1", port=port, print=None, access_log=None, backlog=1024)


def requests(url):
    """How many the server has had."""
    with urllib.request.urlopen(f"{url}/count") as reply:
        return json.load(reply)


@contextmanager
def running(latency=0.0):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"http://127.0.0.1:{port}/v1"
    with subprocess.Popen([sys.executable, __file__, str(port), str(latency)], stderr=subprocess.DEVNULL) as process:
        try:
            while process.poll() is None:
                try:
                    requests(url)
                    break
                except OSError:
                    time.sleep(0.1)
            yield url
        finally:
            process.kill()


if __name__ == "__main__":
    serve(int(sys.argv[1]), float(sys.argv[2]) if sys.argv[2:] else 0.0)
