"""Choosing variables: penalised fits, the rules that tune them, and refits."""
