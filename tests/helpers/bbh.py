"""BIG-Bench Hard's recorded outputs as a suite."""

EXTRACT = {"direct": {}, "cot": {"extract": r"So the answer is (.*?)\.?\s*$"}}


def bbh_suite(project, data, outputs, **settings):
    return project.suite(
        str(data / "bbh/cases.jsonl"),
        target={"outputs": str(data / f"bbh/outputs.{outputs}.jsonl")},
        scorers=[{"type": "exact_match", **EXTRACT[outputs]}],
        gate={"max_regression": 0.05},
        **settings,
    )
