"""The text environment, its OpenEnv server, and the example agent for chat endpoints. All on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import gymnasium
import pytest

from spades_agents.arena import AgentError, evaluate
from spades_agents.function import FunctionAgent
from spades_agents.language import TextEnv
from spades_env import InputError
from spades_env.actions import action_name
from spades_env.text import prompt

SEATS = {"opponents": "greedy", "partner": "greedy"}


class PrefersLow:
    def act(self, view):
        return view.legal_actions[0]

    def values(self, view):
        return {action: 5 - 10 * place for place, action in enumerate(view.legal_actions)}


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"partner": "self", "skip_forced": True},
        {"episode": "game", "truncate_after": 2, "rules": "two-player"},
    ],
)
def test_it_is_the_gymnasium_environment_in_words(settings):
    settings = SEATS | {"episode": "hand", "reward": "margin"} | settings
    words, numbers = TextEnv(**settings), gymnasium.make("spades_env:Spades-v0", **settings).unwrapped
    (text, info), (_, plain), result, paid = words.reset(seed=4), numbers.reset(seed=4), [False], 0
    while not any(result):
        view = numbers.game.view(plain["seat"])
        assert text == prompt(view)
        assert info["legal_moves"] == [action_name(view.rules, action) for action in view.legal_actions]
        text, reward, *result, info = words.step(f"Let me think.\nMove: {info['legal_moves'][-1]}")
        _, *expected, plain = numbers.step(view.legal_actions[-1])
        assert [reward, *result] == expected
        paid += abs(reward)
    assert paid > 0
    assert info["legal_moves"] == []
    with pytest.raises(InputError, match="reset"):
        words.step("Move: 3")


def test_a_wrong_reply_costs_and_is_asked_again_until_a_random_move_is_played():
    env = TextEnv(retries=2, penalty=0.25, **SEATS)
    first, _ = env.reset(seed=0)
    for reply, reason in (("Hmm.", "chooses no move"), ("Move: Q♠", "illegal")):
        text, reward, _, _, info = env.step(reply)
        assert (reward, info["move"], env.game.bids[0]) == (-0.25, None, None)
        assert text.startswith(first)
        assert reason in text.removeprefix(first)
    _, reward, _, _, info = env.step(None)
    assert (reward, info["move"]) == (-0.25, action_name(env.rules, 52 + env.game.bids[0]))
    assert env.step("Hmm.")[4]["move"] is None  # the count starts again


def test_a_judge_charges_each_move_its_shortfall():
    env, done = TextEnv(judge=PrefersLow(), judge_weight=2, **SEATS), False
    _, info = env.reset(seed=1)
    while not done:
        moves = info["legal_moves"]
        _, reward, done, _, info = env.step(moves[-1])
        assert info["rewards"]["judge"] == pytest.approx(-0.2 * (len(moves) - 1))
        assert reward == pytest.approx(info["rewards"]["judge"] + info["rewards"]["result"])
    assert info["rewards"]["result"] != 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"judge": "greedy"}, "no values"), ({"penalty": -1}, "penalty"), ({"retries": 1.5}, "retries")),
        *(({"encoding": "relative"}, "apply to text"), ({"opponent": "greedy"}, "opponents")),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        TextEnv(**SEATS | settings)


@pytest.mark.parametrize(
    ("module", "missing", "extra"),
    [
        ("spades_env.jax", "pgx", "jax"),
        ("spades_agents.language.server", "uvicorn", "openenv"),
        ("spades_training.torchrl_env", "torch", "torchrl"),
    ],
)
def test_a_missing_extra_is_named(module, missing, extra, monkeypatch):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, module, raising=False)
    with pytest.raises(ModuleNotFoundError, match=rf'pip install "\.\[{extra}\]"'):
        __import__(module)


@contextmanager
def serving(*options):
    program = [sys.executable, "-c", "from spades_cli.main import main; main()", "openenv", "--port", "0"]
    program += ["--opponents", "greedy", "--partner", "greedy", *options]
    with subprocess.Popen(program, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().split()[3]
            assert address.startswith("http://127.0.0.1:")
            yield address
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def url():
    with serving("--judge", "pretrained") as address:
        yield address


def connect(url):
    from openenv.core import GenericEnvClient

    return GenericEnvClient(base_url=url).sync()


@pytest.mark.slow
def test_openenvs_clients_play_tables_of_their_own(url):
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(url)) for _ in range(2)]
        twins = [TextEnv(judge="pretrained", **SEATS) for _ in clients]
        seen = [client.reset(seed=seed, episode_id="a") for seed, client in enumerate(clients)]
        assert [each.observation["prompt"] for each in seen] == [twins[n].reset(seed=n)[0] for n in (0, 1)]
        while not seen[0].done:
            for n, client in enumerate(clients):
                reply = f"Move: {seen[n].observation['legal_moves'][0]}"
                seen[n] = client.step({"reply": reply})
                assert (seen[n].observation["prompt"], seen[n].reward, seen[n].done) == twins[n].step(reply)[
                    :3
                ]
        assert clients[0].state() == {"episode_id": "a", "step_count": 14}


@pytest.mark.slow
def test_the_server_answers_bad_messages_and_goes_on(url):
    import httpx
    from websockets.exceptions import ConnectionClosed

    from spades_agents.language.server import MAX_MESSAGE_BYTES

    with connect(url) as client, connect(url) as wordy:
        with pytest.raises(RuntimeError, match="reset"):
            client.step({"reply": "3"})
        client.reset(seed=0)
        with pytest.raises(RuntimeError, match="reset option 'score'"):
            client.reset(score=[0, 0])
        with pytest.raises(RuntimeError, match="VALIDATION"):
            client.step({"card": 3})
        assert "no move" in client.step({"reply": "Hmm \ud83d."}).observation["error"]
        wordy.reset()
        assert "at most" in wordy.step({"reply": "牌" * 1_000_001}).observation["error"]
        assert wordy.step({"reply": "牌" * 200_000 + "\nMove: 2"}).observation["move"] == "bid 2"
        with pytest.raises(ConnectionClosed):
            wordy.step({"reply": "x" * MAX_MESSAGE_BYTES})
        assert client.step({"reply": "3"}).observation["move"] == "bid 3"
    for reply, status in (("x" * MAX_MESSAGE_BYTES, 413), ("3", 400)):
        answer = httpx.post(f"{url}/step", json={"action": {"reply": reply}}, trust_env=False)
        assert answer.status_code == status


@pytest.mark.slow
def test_an_idle_client_gives_up_its_table_and_may_come_back():
    with serving("--sessions", "1", "--idle-minutes", "0.02") as address, connect(address) as idle:
        first = idle.reset(seed=0).observation
        time.sleep(2)
        with connect(address) as other:
            assert other.reset(seed=0).observation == first
        time.sleep(0.5)
        assert idle.reset(seed=0).observation == first


@pytest.fixture
def chat(monkeypatch):
    """Plays two hands against an endpoint that answers as `script(number of the request)` says."""
    monkeypatch.syspath_prepend(Path(__file__).parent.parent / "examples")
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)

    def play(script, **options):
        class Endpoint(BaseHTTPRequestHandler):
            def do_POST(self):
                messages = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"]
                requests.append(messages)
                move = messages[0]["content"].partition("Legal moves: ")[2].splitlines()[0].split(", ")[0]
                answer = script(len(requests))
                if answer == "late":
                    return time.sleep(0.6)
                parts = [{"type": "thinking", "thinking": "Move: 13"}, {"type": "text", "text": move}]
                whole = {200: f"Move: {move}", "parts": parts}
                cut = {"length": "<think>\nMove: 13\nBut then", "content_filter": "Move: 1"}
                choice = {
                    "message": {"content": (whole | cut).get(answer, answer)},
                    "finish_reason": answer if answer in cut else "stop",
                }
                bodies = {"no chat": {}, "empty": {"choices": []}}
                bodies["no credit"] = {"error": {"code": "insufficient_quota", "message": "Pay."}}
                body = json.dumps(bodies.get(answer, {"choices": [choice]})).encode()
                self.send_response(
                    answer if isinstance(answer, int) else 429 if answer == "no credit" else 200
                )
                self.send_header("Content-Type", "application/json")
                self.send_header("Retry-After-Ms", "1")
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        requests = play.requests = []
        with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            agent = (
                f"chat_agent:Chat,url=http://127.0.0.1:{server.server_port}/v1,model=m,retries=1,timeout=0.5"
            )
            try:
                return evaluate(agent, "greedy", games=2, episode="hand", concurrency=1, **options)
            finally:
                server.shutdown()

    return play


@pytest.mark.slow
@pytest.mark.parametrize("fault", [408, 429, 500, "late", "Hmm.", None, "empty", "length", "content_filter"])
def test_the_chat_agent_tries_again_and_then_follows_the_rule_for_illegal_moves(chat, fault):
    sound, tries = chat(lambda _: 200), 2
    assert chat(lambda number: fault if number == 1 else 200).margin_per_hand == sound.margin_per_hand
    with pytest.raises(AgentError):
        chat(lambda _: fault)
    assert len(chat.requests) == tries
    forgiven = chat(lambda number: fault if number <= tries else 200, on_illegal="random")
    assert (forgiven.games, forgiven.illegal_actions) == (2, 1)


@pytest.mark.slow
def test_content_in_parts_is_read(chat):
    assert chat(lambda _: "parts").margin_per_hand == chat(lambda _: 200).margin_per_hand


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "cause"),
    [(401, "401"), ("no chat", "no chat endpoint"), ("no credit", "insufficient_quota"), (503, "503")],
)
def test_an_endpoint_that_will_never_answer_stops_even_a_forgiving_run(chat, fault, cause):
    with pytest.raises(AgentError, match=cause):
        chat(lambda _: fault, on_illegal="random")


def test_a_judge_must_give_points():
    with pytest.raises(InputError, match="not in points"):
        TextEnv(judge=FunctionAgent(lambda seen: seen[:, :66]))

    class Lost:
        def act(self, view):
            return view.legal_actions[0]

        def values(self, view):
            return dict.fromkeys(view.legal_actions, float("nan"))

    text = TextEnv(judge=Lost())
    with pytest.raises(InputError, match="no finite number"):
        text.step(text.reset(seed=0)[1]["legal_moves"][0])
