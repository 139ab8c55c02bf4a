"""--version, shell completion and the man page."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from support.machine import BUILD, GRADMARK, ROOT, gradmark, results


def commands():
    return re.findall(r"^  (\S+(?: \S+)?)  +[A-Z]", gradmark("--help").stdout, re.MULTILINE)


def options_of(command):
    return set(re.findall(r"^  (--[a-z-]+)", gradmark(*command.split(), "--help").stdout, re.MULTILINE))


def own_commands():
    found = [name for name in commands() if name not in ("tf_cnn_benchmarks", "nvidia")]
    assert {"train", "data check", "lambda"} < set(found)
    return found


def offered(*words):
    return gradmark("--complete", *words).stdout.split()


def test_version_names_the_commit_and_the_libraries_that_doctor_finds():
    lines = gradmark("--version").stdout.splitlines()
    said = dict(line.split(" ", 1) for line in lines)
    software = results("doctor")["software"]
    software.pop("nvidia_driver", None)
    assert lines[0] == f"gradmark {software['gradmark']}"
    assert re.fullmatch(r"[0-9a-f]{12,}(-dirty)?|unknown", said.pop("commit"))
    assert said.pop("variant") in ("cpu", "cuda")
    assert said == software


def test_version_without_a_worker_says_so():
    Path("bin").mkdir()
    done = gradmark("--version", program=Path(shutil.copy(GRADMARK, "bin")).resolve())
    assert done.stdout.splitlines()[2:] == ["libraries unavailable"]
    assert "gradmark-worker" in done.stderr


@pytest.mark.parametrize(
    ("words", "wanted"),
    [
        (["tr"], ["train"]),
        (["data", ""], ["bench", "check", "convert", "generate"]),
        (["--ver"], ["--version"]),
        (["--completion", "z"], ["zsh"]),
        (["train", "vgg1"], ["vgg11", "vgg16", "vgg19"]),
        (["train", "--batch", "4", "--profile", "mnist-m"], ["mnist-mlp"]),
        (["train", "--batch", "=", "4", "mnist-m"], ["mnist-mlp"]),
        (["train", "resnet50", ""], []),
        (["train", "--out", ""], []),
        (["suite", "q"], ["quick"]),
        (["launch", "mp"], ["mpijob"]),
        (["launch", "job", "--", "infer", "gpt2", "--concu"], ["--concurrency"]),
        (["nonsense", ""], []),
    ],
)
def test_completion(words, wanted):
    assert offered(*words) == wanted


def test_completion_offers_every_option_of_help():
    for command in own_commands():
        assert set(offered(*command.split(), "--")) == options_of(command) | {"--help"}


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        ("bash", 'COMP_WORDS=("$P" suite q); COMP_CWORD=2; _gradmark "$P"; echo "${COMPREPLY[@]}"'),
        ("zsh", 'compadd() { print ${(P)2} }; words=("$P" suite q); CURRENT=3; _gradmark'),
        ("fish", 'set PATH (dirname $P) $PATH; complete -C "gradmark suite q"'),
    ],
)
def test_each_shell_completes(shell, script):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    script = ("autoload compinit; compinit -uD\n" if shell == "zsh" else "") + "source ./script\n" + script
    Path("script").write_text(gradmark("--completion", shell).stdout)
    done = gradmark("-c", script, program=shell, env={"P": str(GRADMARK), "HOME": str(Path.cwd())})
    assert done.stdout == "quick\n"


@pytest.mark.parametrize(
    ("words", "wanted"),
    [("--completion", "bash, zsh or fish"), ("--completion=bsh", "bash"), ("--man-page train", "give it alone")],
)
def test_mistakes_are_named(words, wanted):
    done = gradmark(*words.split(), code=2)
    assert wanted in done.stderr
    assert not done.stdout


def test_the_man_page_has_every_option_under_its_command():
    page = gradmark("--man-page").stdout.replace("\\-", "-").replace("\\&", "")
    sections = page.split(".SH EXIT")[0].split(".SS gradmark ")[1:]
    sections = dict(zip(commands(), sections, strict=True))
    for command in own_commands():
        text = sections[command]
        assert text.startswith(command)
        for group, other in re.findall(r"^(.*):\nas for \\fB(.*)\\fR", text, re.MULTILINE):
            text += sections[other].split(f"\n{group}:\n.RS")[1].split(".RE\n")[0]
        assert set(re.findall(r"^\\fB(--[a-z-]+)", text, re.MULTILINE)) == options_of(command)


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
def test_the_man_page_is_sound_roff():
    Path("page").write_text(gradmark("--man-page").stdout)
    done = gradmark("-man", "-ww", "-Tutf8", "-P-cbou", "page", program="groff")
    assert not done.stderr
    assert '"90 epochs of 1281167"' in " ".join(done.stdout.split())


def test_the_commit_is_rewritten_only_when_it_changes(tmp_path):
    source, repository = tmp_path / "commit.cpp", tmp_path / "repository"

    def git(*words):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        return subprocess.check_output(["git", *identity, "-C", repository, *words], text=True).strip()

    def commit_of(folder, given=""):
        script = [f"-DROOT={folder}", f"-DSOURCE={source}", "-P", ROOT / "cmake" / "commit.cmake"]
        gradmark(*script, program=BUILD / "env" / "bin" / "cmake", env={"GRADMARK_COMMIT": given})
        return source.read_text().split('"')[1]

    (repository / "src").mkdir(parents=True)
    git("init", "--quiet")
    git("commit", "--allow-empty", "--message", "First")
    head = git("rev-parse", "HEAD")[:12]
    assert commit_of(repository) == head
    written = source.stat().st_mtime_ns
    (repository / "notes.txt").touch()
    assert (commit_of(repository), source.stat().st_mtime_ns) == (head, written)
    (repository / "src" / "new.cpp").touch()
    assert commit_of(repository) == f"{head}-dirty"
    assert commit_of(repository / "src") == "unknown"
    assert commit_of(repository / "src", given="abc123") == "abc123"
