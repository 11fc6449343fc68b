"""Scoring real columns beside shuffled copies of themselves, by procedures that cannot tell them apart."""
