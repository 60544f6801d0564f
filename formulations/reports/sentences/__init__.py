"""The sentences of a report: headlines, explanations, diagnoses and notices."""
