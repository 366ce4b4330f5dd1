"""Reads sources and hands their new predictions and labels to the evaluator."""
