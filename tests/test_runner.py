import logging
import shutil
import subprocess
import threading
import time

import numpy as np
import pytest
from conftest import eventually

from policylang.compiler.cache import compiled_count
from policyrun import Runner, UnknownPolicyError
from policyrun.serving import folder as folder_module

ONE = {"sim": np.ones(1)}


@pytest.fixture
def live(tmp_path):
    folder = tmp_path / "live"
    folder.mkdir()
    (folder / "lib.policy").write_text("let base = 10\n")
    (folder / "a.policy").write_text('import "lib.policy"\nbase + 1 * sim\n')
    return folder


@pytest.fixture
def runner(live):
    with Runner(live) as running:
        yield running


def score(runner, name="a"):
    return runner.rank(name, ONE).scores[0]


def error(runner, name="a"):
    return next((status["error"] for status in runner.status() if status["name"] == name), None)


def with_factor(factor):
    return f'import "lib.policy"\nbase + {factor} * sim\n'


def test_a_version_is_a_hash_of_all_that_it_depends_on(runner, live, tmp_path):
    first = runner.rank("a", ONE)
    assert (first.policy, first.arm, first.scores[0]) == ("a", None, 11)
    assert [(status["name"], status["kind"]) for status in runner.status()] == [("a", "policy"), ("lib", "library")]
    with Runner(shutil.copytree(live, tmp_path / "copy")) as elsewhere:
        assert elsewhere.rank("a", ONE).version == first.version
    (live / "lib.policy").write_text("let base = 20\n")
    eventually(lambda: score(runner) == 21)
    assert runner.rank("a", ONE).version != first.version
    (live / "lib.policy").write_text("let base = 10\n")
    eventually(lambda: runner.rank("a", ONE).version == first.version)


def test_a_new_structure_is_compiled_and_warmed_in_another_process(runner, live):
    before = compiled_count()
    (live / "b.policy").write_text("require at_most(sim > 0.5 and sim < sqrt(2), 1)\nsqrt(sqrt(abs(sim)))\n")
    eventually(lambda: "b" in runner.routes)
    assert len(runner.rank("b", ONE, history=ONE).order) == 0
    assert compiled_count() == before


def test_a_broken_edit_leaves_the_last_good_version(runner, live, caplog):
    (live / "a.policy").write_text("simm\n")
    assert "did you mean `sim`?" in eventually(lambda: error(runner))
    assert (score(runner), runner.ready) == (11, True)
    assert [record.levelno for record in caplog.records if "unknown name `simm`" in record.getMessage()] == [
        logging.ERROR
    ]
    (live / "a.policy").write_text(with_factor(2))
    eventually(lambda: score(runner) == 12 and not error(runner))


@pytest.mark.parametrize("half", ["", 'import "lib.pol', 'import "lib.policy"\n', 'import "lib.policy"\nbase + 2'])
def test_a_half_written_file_is_never_served(runner, live, half):
    (live / "a.policy").write_text(half)
    time.sleep(0.4)
    assert score(runner) == 11
    (live / "a.policy").write_text(with_factor(25))
    eventually(lambda: score(runner) == 35)


def test_a_library_that_had_a_result_for_a_while_is_a_library_again(runner, live):
    (live / "lib.policy").write_text("let base = 10\nsim\n")
    eventually(lambda: "lib" in runner.routes and error(runner))
    (live / "lib.policy").write_text("let base = 10\n")
    eventually(lambda: "lib" not in runner.routes and not any(status["error"] for status in runner.status()))


def test_a_failing_case_holds_an_edit_back(runner, live):
    (live / "a.test.toml").write_text('[[case]]\nname = "one"\ncandidates = [{sim = 1}]\nscores = [11]')
    (live / "a.policy").write_text(with_factor(2))
    assert "the case `one` fails" in eventually(lambda: error(runner))
    assert score(runner) == 11
    (live / "a.test.toml").write_text("[[case]]\ncandidates = [{sim = 1}]\nscores = [12]")
    eventually(lambda: score(runner) == 12)


def test_one_broken_policy_does_not_stop_the_others_at_start_up(live):
    (live / "b.policy").write_text("1 +")
    (live / "c.policy").write_text("mostra")
    with Runner(live) as runner:
        assert (score(runner), runner.ready) == (11, False)
        with pytest.raises(UnknownPolicyError, match="has not loaded") as caught:
            score(runner, "c")
        assert caught.value.is_broken
    with pytest.raises(RuntimeError, match="not running"):
        score(runner)
    with pytest.raises(FileNotFoundError), Runner(live / "nowhere"):
        pass


def test_models_are_watched_too(live, model_path):
    model, table = live / "mostra.safetensors", {"sim": [0.5], "track_aff": [0.5], "fame": [0.5]}
    (live / "b.policy").write_text("mostra\n")
    with Runner(live) as runner:
        shutil.copy(model_path, model)
        eventually(lambda: "b" in runner.routes)
        version = runner.rank("b", table).version
        model.write_bytes(model_path.read_bytes()[:-100])
        eventually(lambda: "is damaged" in (error(runner, "b") or ""))
        model.unlink()
        eventually(lambda: "does not exist" in error(runner, "b"))
        assert runner.rank("b", table).version == version


def test_an_editor_that_renames_and_leaves_swap_files(runner, live):
    (live / ".a.policy.swp").write_bytes(b"\0\1")
    (live / ".#a.policy").symlink_to("someone@somewhere")
    (live / "a.policy").rename(live / "a.policy~")
    time.sleep(0.3)
    assert score(runner) == 11
    (live / "draft").write_text(with_factor(3))
    (live / "draft").rename(live / "a.policy")
    eventually(lambda: score(runner) == 13)
    assert [(status["name"], status["error"]) for status in runner.status()] == [("a", None), ("lib", None)]


def test_git_checkout(runner, live):
    def git(*arguments):
        subprocess.run(["git", "-c", "user.name=x", "-c", "user.email=x@x.invalid", *arguments], cwd=live, check=True)

    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "one")
    (live / "lib.policy").write_text("let other = 50\n")
    (live / "a.policy").write_text(with_factor(5).replace("base", "other"))
    eventually(lambda: score(runner) == 55)
    git("checkout", "-q", ".")
    eventually(lambda: score(runner) == 11)


def test_a_config_map_swaps_a_symlink(live, tmp_path):
    mount = tmp_path / "mount"
    shutil.copytree(live, mount / "..1")
    (mount / "..data").symlink_to("..1")
    for name in ("a.policy", "lib.policy"):
        (mount / name).symlink_to(f"..data/{name}")
    with Runner(mount) as runner:
        (shutil.copytree(live, mount / "..2") / "lib.policy").write_text("let base = 70\n")
        (mount / "..data_tmp").symlink_to("..2")
        (mount / "..data_tmp").replace(mount / "..data")
        shutil.rmtree(mount / "..1")
        eventually(lambda: score(runner) == 71)


def test_a_folder_replaced_whole(runner, live, tmp_path, monkeypatch):
    monkeypatch.setattr(folder_module, "_GRACE", 0.1)
    (shutil.copytree(live, tmp_path / "next") / "a.policy").write_text(with_factor(4))
    live.rename(tmp_path / "old")
    eventually(lambda: not runner.ready)
    time.sleep(0.3)
    assert score(runner) == 11
    (tmp_path / "next").rename(live)
    eventually(lambda: score(runner) == 14 and runner.ready)


def test_a_deleted_library_fails_and_a_deleted_policy_goes(runner, live, monkeypatch):
    monkeypatch.setattr(folder_module, "_GRACE", 0.1)
    (live / "lib.policy").unlink()
    assert "cannot read" in eventually(lambda: error(runner))
    assert score(runner) == 11
    (live / "a.policy").unlink()
    eventually(lambda: not runner.status())
    with pytest.raises(UnknownPolicyError, match="there is no policy `a`"):
        score(runner)


def test_no_request_fails_or_mixes_versions_under_edits(runner, live):
    seen, failures, done = set(), [], threading.Event()

    def ask():
        while not done.wait(0.0005):
            try:
                ranking = runner.rank("a", ONE)
                seen.add((ranking.version, ranking.scores[0]))
            except Exception as failure:
                failures.append(failure)

    threads = [threading.Thread(target=ask) for _ in range(3)]
    for thread in threads:
        thread.start()
    for factor in range(2, 20):
        (live / "a.policy").write_text(with_factor(factor if factor % 5 else "?"))
        eventually(lambda factor=factor: score(runner) == 10 + factor if factor % 5 else error(runner))
    done.set()
    for thread in threads:
        thread.join()
    assert not failures
    assert len(seen) == len({version for version, _ in seen}) == len({value for _, value in seen}) > 10
