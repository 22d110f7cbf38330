"""What a worker settles before it joins: the topics exist and are fit, and its settings are the group's."""

import secrets
from contextlib import aclosing

from streamproc.engine.batch import MARKER_BYTES, Batch
from streamproc.errors import StreamprocError
from streamproc.kafka.cluster import Cluster
from streamproc.kafka.topics import DEFAULT_PARTITIONS, Topics, conform, create, partition_counts
from streamproc.service.runtime import Runtime


async def prepare_topics(cluster: Cluster, topics: Topics) -> dict[str, int]:
    """Create what is missing and check the rest. Gives each topic's number of partitions."""
    given = cluster.settings.partitions
    # A user has the same partition in each of these.
    aligned = (topics.packs, topics.changelog, topics.estimates)
    counts = await partition_counts(cluster)
    wanted = given or next((counts[each.name] for each in aligned if each.name in counts), DEFAULT_PARTITIONS)

    def check_alignment() -> None:
        for name in (topic.name for topic in aligned):
            if counts.get(name, wanted) != wanted:
                source = "--partitions asks for" if given else "the group's other topics have"
                other = "--estimates-topic" if name == topics.estimates.name else "--group"
                raise StreamprocError(
                    f"topic {name} has {counts[name]} partitions, and {source} {wanted}. Users cannot move "
                    f"between partitions: {'leave out --partitions, or ' if given else ''}start anew with "
                    f"another {other}"
                )

    check_alignment()
    sizes = {topics.settings.name: 1, topics.rejects.name: 1}
    new = {each.name: (sizes.get(each.name, wanted), each.config()) for each in (topics.events, *topics.ours)}
    existing = [topic for topic in topics.ours if topic.name in counts]
    for topic in existing:
        await conform(cluster, topic, counts[topic.name])
    counts = await create(cluster, new)
    check_alignment()
    for topic in topics.ours:
        # Another worker, or a consumer that has the broker create what it asks for, may have come first.
        if topic not in existing:
            await conform(cluster, topic, counts[topic.name])
    return counts


async def agree_on_settings(cluster: Cluster, topics: Topics, runtime: Runtime) -> None:
    """Refuse settings under which the group's state would be misread, before this worker writes any.

    The first record of the settings topic decides. Its value is a segment without events, and its key stands
    in for the erasure key if none is given.
    """
    partition = topics.settings[0]
    if not (await cluster.ends([partition]))[partition]:
        runtime.use_erasure_key(salt := secrets.token_hex(32))
        # With a marker in it, the segment is refused under another erasure key too.
        await cluster.append(
            partition, [salt.encode()], runtime.codec.encode(Batch(erasures={bytes(MARKER_BYTES): 0}))
        )
    async with aclosing(cluster.read(partition, [range(1)])) as fetches:
        found = [record async for records in fetches for record in records]
    if not (found and found[0].key and found[0].value):
        raise StreamprocError(
            f"topic {partition.topic} does not start with a group's settings: use another --group"
        )
    runtime.use_erasure_key(found[0].key.decode())
    runtime.codec.decode(found[0].value, f"the state of group {runtime.settings.group}")
