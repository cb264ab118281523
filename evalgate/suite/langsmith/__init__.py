"""LangSmith experiments, through its SDK or from the files that langsmith-cli exports."""
