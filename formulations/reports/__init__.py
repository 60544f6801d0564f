"""The summary, verdicts and reports of a results directory."""
