"""How long `init` takes to look through a large repository."""

import subprocess

from benchmarks.measuring import Bench, Sample

FILES = 50_000
SOURCE = "import os\n\n\ndef handle(request):\n    return os.path.join(request, 'x')\n" * 20
TEST = "import openai\n\n\ndef test_bot():\n    assert openai.OpenAI().models.list()\n"


def measure(bench: Bench) -> None:
    for number in range(FILES):
        kind = ("py", "ts", "json", "md")[number % 4]
        file = bench.folder / f"packages/p{number // 1000}/m{number // 50}/f{number}.{kind}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(SOURCE)
    (bench.folder / "evals").mkdir()
    (bench.folder / "evals/test_bot.py").write_text(TEST)
    for arguments in (["init", "-q"], ["add", "."]):
        subprocess.run(["git", *arguments], cwd=bench.folder, check=True)

    def init() -> Sample:
        subprocess.run(["git", "clean", "-fdq"], cwd=bench.folder, check=True)
        return bench.evalgate("init")

    [ours] = bench.medians(init)
    bench.hold("init among 50,000 files: seconds", ours.seconds, 2)
