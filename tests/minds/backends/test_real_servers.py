"""Runs against a real llama.cpp server and a real Ollama, on loopback. `make servers` installs them."""

import json
import os
import shutil
import socket
import struct
import subprocess
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from helpers import ROOT, SMALL_MODEL

import simworld as sw

FOLDER = Path(os.environ.get("SIMWORLD_SERVERS", ROOT / ".servers")).resolve()
GGUF = FOLDER / "model.gguf"
# With fewer options, so small a model puts barely half of the probability on their letters.
AMOUNTS = ["Not at all", "A little", "Somewhat", "A lot", "Very much"]
DOGS = sw.Question(id="dogs", text="How much do you like dogs?", options=AMOUNTS, ordered=True)
OWNERS = [{"age": 20 + n, "pet": ["dog", "cat"][n % 2]} for n in range(4)]
pytestmark = [
    pytest.mark.model,
    pytest.mark.skipif(not GGUF.exists(), reason=f"no model servers are installed in {FOLDER}; run `make servers`"),
]


class Program:
    """A server in a process of its own, which can be killed and started again at the same address."""

    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url, self.log, self.environment = f"http://127.0.0.1:{self.port}", folder / "server.log", {}

    def __enter__(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, stdout=log, stderr=log, env=os.environ | self.environment)
        for _ in range(1200):
            with suppress(OSError), urllib.request.urlopen(self.url + self.health, timeout=5):
                return self
            if self.process.poll() is not None:
                break
            time.sleep(0.1)
        self.__exit__()
        pytest.fail(f"the server did not start: {self.log.read_text()[-2000:]}")

    def __exit__(self, *_):
        self.process.terminate()  # not killed, so that Ollama ends the process that runs its model
        self.process.wait()


class Llama(Program):
    health = "/health"

    def __init__(self, folder, *flags, context=1024):
        super().__init__(folder)
        self.command = [FOLDER / "llama.cpp/bin/llama-server", "--model", GGUF, "--ctx-size", str(context), *flags]
        self.command += f"--host 127.0.0.1 --port {self.port} --offline --no-webui --threads 1".split()

    def mind(self, **settings):
        return sw.Mind(model="openai:small", base_url=f"{self.url}/v1", **settings)


class Ollama(Program):
    health = "/api/version"

    def __init__(self, folder):
        super().__init__(folder)
        self.command = [FOLDER / "ollama/bin/ollama", "serve"]
        self.environment = {"HOME": str(folder), "OLLAMA_HOST": self.url, "OLLAMA_NO_CLOUD": "1"}

    def mind(self, **settings):
        options = {"options": {"num_thread": 1}}
        return sw.Mind(**{"model": "ollama:small", "base_url": self.url, "extra_body": options} | settings)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    with Llama(tmp_path_factory.mktemp("llama")) as server:
        yield server


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """Its model claims a context of 512 tokens, far less than the window that simworld asks for."""
    folder, key = tmp_path_factory.mktemp("ollama"), b"llama.context_length" + struct.pack("<I", 4)
    weights = GGUF.read_bytes().replace(key + struct.pack("<I", 8192), key + struct.pack("<I", 512), 1)
    (folder / "small.gguf").write_bytes(weights)
    (folder / "Modelfile").write_text("FROM ./small.gguf")
    with Ollama(folder) as server:
        create = [server.command[0], "create", "small"]
        subprocess.run(create, cwd=folder, env=os.environ | server.environment, check=True, capture_output=True)
        yield server
    shutil.rmtree(folder)  # it holds two copies of the model


@pytest.fixture(params=["llama", "ollama"])
def real(request):
    return request.getfixturevalue(request.param)


def chances(run):
    return run.probabilities()["probability"].tolist()


def test_a_survey_gives_the_probabilities_of_the_same_model_in_this_process(real):
    served = sw.World(OWNERS, real.mind()).survey(DOGS)
    local = sw.Mind(model=SMALL_MODEL, readout="letters", dtype="float32", persona_last=False)
    assert set(served.answers()["source"]) == {"logprobs"}
    assert chances(served) == pytest.approx(chances(sw.World(OWNERS, local).survey(DOGS)), abs=0.02)


def test_a_deliberation_is_spoken_and_heard(real):
    run = sw.World(OWNERS[:3], real.mind(prompts="brief", max_tokens=40)).deliberate(DOGS, rounds=1, arms=["debate"])
    assert run.answers()["status"].tolist() == ["ok"] * 6, run.answers()["error"]
    assert run.utterances()["text"].str.contains(r"\w").tolist() == [True] * 3
    assert len(run.heard()) >= 6


def test_structured_output_gets_a_whole_forecast_from_a_tiny_model(real):
    question = sw.Question(id="dogs", text="Do you like dogs?", options=["Yes", "No"])
    run = sw.World([{"pet": "dog"}], real.mind(readout="forecast", max_tokens=300)).survey(question)
    (reply,) = run.query("SELECT json_extract(reply, '$.text') AS text FROM v_calls")["text"]
    assert {name: list(shares) for name, shares in json.loads(reply).items()} == {
        "everyone": ["A", "B"],
        "pet_dog": ["A", "B"],
    }
    assert not any("structured output" in note for note in run.notes)


def test_a_prompt_that_does_not_fit_is_a_failed_answer(real):
    people = [*OWNERS[:2], {"age": 50, "pet": "dog " * 1100}]
    answers = sw.World(people, real.mind(orders=1)).survey(DOGS).answers()
    assert answers["status"].tolist() == ["ok", "ok", "failed"]
    assert "too long" in answers["error"][2]


def test_the_check_finds_that_it_works(real):
    found = sw.check_model(real.mind())
    assert (found.works, found.readouts) == (True, {"scale": "logprobs", "choice": "logprobs"}), str(found)


def test_ollamas_window_can_be_set(ollama):
    people = [*OWNERS[:2], {"age": 50, "pet": "dog " * 300}]
    for window, last in ((256, "failed"), (512, "ok")):
        run = sw.World(people, ollama.mind(orders=1, context_window=window)).survey(DOGS)
        assert run.answers()["status"].tolist() == ["ok", "ok", last]


def test_a_model_that_ollama_lacks_stops_the_run(ollama):
    with pytest.raises(sw.RunStopped, match="no such model"):
        sw.World(OWNERS, ollama.mind(model="ollama:absent")).survey(DOGS)


def test_a_run_resumes_after_its_server_is_killed_and_restarted(tmp_path):
    def answered():
        with suppress(sw.InputError):  # until the database is there
            return int(sw.query("SELECT count(reply) FROM v_calls").iloc[0, 0])
        return 0

    people = [{"age": 20 + n, "pet": ["dog", "cat"][n % 2]} for n in range(8)]
    server = Llama(tmp_path)
    with server, ThreadPoolExecutor(1) as beside:
        running = beside.submit(sw.World(people, server.mind(retries=1, concurrency=2)).survey, DOGS)
        while answered() < 3 and not running.done():
            time.sleep(0.02)
        server.process.kill()
        with pytest.raises(sw.RunStopped, match="server is running"):
            running.result()
    kept = sw.query("SELECT call_id, attempts FROM v_calls WHERE reply IS NOT NULL").set_index("call_id")["attempts"]
    assert 3 <= len(kept) < 16
    with server:
        run = sw.resume()
        whole = sw.World(people, server.mind(), db="whole.db").survey(DOGS)
    assert run.answers()["status"].tolist() == ["ok"] * 8
    assert chances(run) == pytest.approx(chances(whole), abs=0.02)
    assert run.query("SELECT call_id, attempts FROM v_calls").set_index("call_id")["attempts"][kept.index].equals(kept)


def test_an_overflow_of_the_shared_context_fails_no_answer(tmp_path):
    people = [{"age": 20 + n, "pet": "dog", "motto": "live and let live " * 50} for n in range(5)]
    with Llama(tmp_path, context=512) as server:
        run = sw.World(people, server.mind(orders=1, retries=0, readout="logprobs")).survey(DOGS)
    assert "Context size has been exceeded" in server.log.read_text()
    assert run.answers()["status"].tolist() == ["ok"] * 5


def test_a_chat_template_that_refuses_a_system_message_is_given_none(tmp_path):
    template = (
        "{% for each in messages %}{% if each.role == 'system' and 'ordinary person' in each.content %}"
        "{{ raise_exception('System role not supported') }}{% endif %}"
        "<|im_start|>{{ each.role }}\n{{ each.content }}<|im_end|>\n{% endfor %}<|im_start|>assistant\n{{ '' }}"
    )
    with Llama(tmp_path, "--jinja", "--chat-template", template) as server:
        run = sw.World(OWNERS[:2], server.mind()).survey(DOGS)
    assert run.answers()["status"].tolist() == ["ok"] * 2
    assert any("no system message" in note for note in run.notes)
