"""Memories.

The verbs are in `writes`, `reads`, `search`, `review` and `refusals`. A write passes the `gate`,
changes records as `lifecycle` allows, and commits in a `transaction`. A read takes records from the
`replica`, asks `serving` who may have them, and `freshness` whether their code still holds.
"""
