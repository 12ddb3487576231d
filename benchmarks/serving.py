"""The runner and the service under load from wrk, on loopback. With --long: 1,000 edits and 200 structures."""

import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import numpy as np

import policylang
from benchmarks.headline import OWA, SIGNALS, numpy_scores
from benchmarks.timing import race, shown
from policyrun import Runner

BIN = Path(sys.executable).parent
# Counts replies that failed, and versions that gave two different replies.
LUA = """
wrk.method, wrk.body, wrk.headers["Content-Type"] = "POST", [[%s]], "application/json"
mixed, versions = 0, 0
local threads, seen = {}, {}
function setup(thread) table.insert(threads, thread) end
if %s then
  function response(status, headers, body)
    local version = body:match('"version":"(%%x+)"') or "none"
    if seen[version] == nil then seen[version], versions = body, versions + 1
    elseif seen[version] ~= body then mixed = mixed + 1 end
  end
end
function done(summary, latency)
  local e = summary.errors
  io.write(string.format('\\n{"requests": %%d, "seconds": %%f, "failed": %%d, '
    .. '"p99": %%f, "max": %%f, "mixed": %%d, "versions": %%d}',
    summary.requests, summary.duration / 1e6, e.connect + e.read + e.write + e.status + e.timeout,
    latency:percentile(99) / 1e6, latency.max / 1e6, threads[1]:get("mixed"), threads[1]:get("versions")))
end
"""


def request_body(size=200, digits=17):
    random = np.random.default_rng(0)
    return json.dumps({"candidates": {name: random.random(size).round(digits).tolist() for name in SIGNALS}, "k": 10})


class Server:
    def __init__(self, process, port, scratch):
        self.process, self.scratch = process, scratch
        self.url = f"http://127.0.0.1:{port}/v1/rank/owa"
        self.client = httpx.Client(trust_env=False, headers={"content-type": "application/json"}, timeout=60)

    def rank(self, body):
        return self.client.post(self.url, content=body).json()

    @contextmanager
    def load(self, body, check=False):
        """16 connections for as long as the block lasts. The figures are filled in afterwards."""
        script, figures = self.scratch / "load.lua", {}
        script.write_text(LUA % (body, str(check).lower()))
        wrk = subprocess.Popen(["wrk", "-t1", "-c16", "-d600s", "-s", script, self.url], stdout=subprocess.PIPE)
        try:
            yield figures
        finally:
            wrk.send_signal(signal.SIGINT)
            figures |= json.loads(wrk.communicate()[0].splitlines()[-1])

    def edit(self, text, body):
        """The seconds from saving to the first reply of a new version."""
        old, start = self.rank(body)["version"], time.perf_counter()
        (self.scratch / "live/owa.policy").write_text(text + "\n")
        while self.rank(body)["version"] == old:
            assert time.perf_counter() < start + 60
            time.sleep(0.01)
        return time.perf_counter() - start

    def megabytes(self):
        """Its own memory: the system drops and reloads the pages of libraries as it likes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6


@contextmanager
def running(scratch, *command):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
    environment = os.environ | {"POLICYLANG_CACHE": str(scratch)}
    process = subprocess.Popen([*command, "--port", str(port)], env=environment, stderr=subprocess.DEVNULL)
    server = Server(process, port, scratch)
    try:
        for _ in range(600):
            with suppress(httpx.TransportError):
                server.rank(request_body())
                break
            time.sleep(0.1)
        yield server
    finally:
        process.terminate()
        process.wait()


def row(work, result):
    print(f"| {work} | {result} |", flush=True)


def throughput(ours, scratch):
    flags = ["--no-access-log", "--no-proxy-headers", "--no-server-header"]
    with running(scratch, BIN / "uvicorn", "benchmarks.fastapi_peer:app", *flags) as peer:
        for digits in (4, 17):
            body, rates = request_body(digits=digits), {ours: [], peer: []}
            assert ours.rank(body)["order"] == peer.rank(body)["order"]
            for server in (ours, peer) * 3:
                with server.load(body) as figures:
                    time.sleep(2)
                assert not figures["failed"]
                rates[server].append(figures["requests"] / figures["seconds"])
            own, theirs = map(statistics.median, rates.values())
            row(
                f"200 candidates as columns, {digits} digits",
                f"{own:,.0f} a second; FastAPI {theirs:,.0f}; {own / theirs:.1f}x",
            )


def reloads(server):
    body = request_body()
    with server.load(body) as quiet:
        time.sleep(5)
    with server.load(body):
        times = [server.edit(OWA.replace("3.0", f"3.{n}"), body) for n in range(1, 31)]
    row(
        "a changed constant, save to live, under load",
        f"median {shown(statistics.median(times))}, at most {shown(max(times))}",
    )
    with server.load(body) as busy:
        times = [server.edit(OWA + " * 0.9" * n, body) for n in range(1, 6)]
    row("a changed structure, under load", f"median {shown(statistics.median(times))}, at most {shown(max(times))}")
    row(
        "p99 latency meanwhile", f"{shown(busy['p99'])}; quiet {shown(quiet['p99'])}; {busy['p99'] / quiet['p99']:.1f}x"
    )
    server.edit(OWA, body)

    heavy = json.dumps({"candidates": json.loads(request_body(100_000, 4))["candidates"]})
    with server.load(body) as disturbed:
        for _ in range(10):
            time.sleep(0.4)
            assert len(server.rank(heavy)["order"]) == 100_000
    row(
        "light requests beside ones of 100,000 candidates",
        f"at most {shown(disturbed['max'])}; quiet {shown(quiet['max'])}",
    )


def endurance(server):
    body, memory = request_body(), []
    columns = [np.array(column) for column in json.loads(body)["candidates"].values()]
    with server.load(body, check=True) as figures:
        for n in range(1, 1001):
            if n % 10:
                server.edit(f"{OWA} * {n}", body)
                assert np.isclose(server.rank(body)["scores"][0], numpy_scores(*columns).max() * n)
            else:
                (server.scratch / "live/owa.policy").write_text(f"{OWA} * nope{n}\n")
                time.sleep(0.15)
            memory.append(server.megabytes())
    counts = "{requests:,} requests saw {versions} versions; {failed} failed, {mixed} mixed".format(**figures)
    row(
        "1,000 edits under load, a tenth broken",
        f"{counts}; {memory[99]:.0f} MB after 100 edits, {memory[-1]:.0f} MB at the end",
    )
    for n in range(200):
        server.edit(OWA + "".join(" + 0.5" if bit == "1" else " * 0.9" for bit in f"{n:08b}"), body)
    row("200 different structures", f"{server.megabytes() - memory[-1]:.0f} MB more")


def overhead(folder):
    policy, random = policylang.compile(OWA), np.random.default_rng(0)
    lists = [{name: random.random(200) for name in SIGNALS} for _ in range(50)]
    with Runner(folder) as runner:
        contenders = {"runner": lambda one: runner.rank("owa", one, 10), "policy": lambda one: policy.rank(one, 10)}
        through, direct = race(contenders, lists).values()
    row(
        "`Runner.rank`, 200 candidates",
        f"{shown(through)}; `Policy.rank` {shown(direct)}; takes {through / direct:.2f}x",
    )


def main():
    if not shutil.which("wrk"):
        return print("\nServing is not measured: it needs wrk.")
    print("\nServing\n\n| work | result |\n|---|---|")
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "live").mkdir()
        (scratch / "live/owa.policy").write_text(OWA + "\n")
        with running(scratch, BIN / "policyc", "serve", scratch / "live") as server:
            if "--long" in sys.argv:
                return endurance(server)
            overhead(scratch / "live")
            throughput(server, scratch)
            reloads(server)


if __name__ == "__main__":
    main()
