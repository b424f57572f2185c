"""Hydra's config groups: every default that rlcli has."""
