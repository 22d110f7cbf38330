"""Kafka mode. Events go through `intake` into `packs`, which the `group`'s agent hands to each `partition`.

A partition keeps its `changelog` and publishes through its `outlet`. `worker` runs them all.
"""
