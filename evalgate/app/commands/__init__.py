"""Each command is the `command` of the file of its name, and is registered here with its help."""

COMMANDS = {
    "init": "Write a suite and a workflow for the evals that are here. Overwrites nothing.",
    "import": "Turn OpenTelemetry traces into cases.",
    "check": "Validate a suite and show its likely cost. Calls no model.",
    "run": "Run the cases, score them and apply the rules.",
    "gate": "Merge shards and apply the rules. Calls nothing.",
    "audit": "Measure how often the gate would block a harmless change.",
    "coverage": "List the lines of the prompts that no case would miss.",
    "generate": "Draft cases, and keep those that catch something.",
    "compare": "Set variants side by side: score, cost and latency.",
    "pull": "Download the baseline, or a pull request's report, from GitHub.",
    "history": "Print the scores of earlier runs, the drift and the flaky cases.",
    "show": "Print one case whole, with every score and reason.",
    "label": "Write outputs to a CSV file for people to score.",
    "view": "Open a run's report.html in the browser.",
    "calibrate": "Measure how well a judge agrees with people.",
    "schema": "Print the JSON Schema of eval.yml.",
    "langsmith": "Work with LangSmith experiments.",
}
