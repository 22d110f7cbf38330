"""The topics: their names, the settings they need, and creating or checking them."""

import asyncio
import logging
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from aiokafka import TopicPartition, errors
from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from streamproc.errors import StreamprocError
from streamproc.kafka.cluster import Cluster
from streamproc.settings import Settings

log = logging.getLogger(__name__)

DEFAULT_PARTITIONS = 8
_MOST_COPIES = 3
_FOR_EVER = -1
_SET_ON_THE_TOPIC = 1


@dataclass(frozen=True)
class Topic:
    """A topic, and the configuration that the guarantees rest on."""

    name: str
    exactly: dict[str, str] = field(default_factory=dict)
    at_most: dict[str, int] = field(default_factory=dict)
    at_least: dict[str, int] = field(default_factory=dict)

    def config(self) -> dict[str, str]:
        """The configuration of a new topic."""
        return {key: str(value) for key, value in {**self.exactly, **self.at_most, **self.at_least}.items()}

    def unmet(self, actual: dict[str, str]) -> dict[str, str]:
        """The part of `config` that an existing topic's falls short of."""

        def is_met(key: str) -> bool:
            if key in self.exactly:
                return sorted(actual[key].split(",")) == sorted(self.exactly[key].split(","))
            value = int(actual[key])
            return 0 <= value <= self.at_most[key] if key in self.at_most else value >= self.at_least[key]

        return {key: value for key, value in self.config().items() if key in actual and not is_met(key)}

    def __getitem__(self, partition: int) -> TopicPartition:
        return TopicPartition(self.name, partition)


class Topics:
    """One service's topics."""

    def __init__(self, settings: Settings) -> None:
        # A broker drops nothing from the file that it is writing. Of --erase-within, an estimate takes up to
        # two steps to be in a closed file and compacted, four as a tombstone, and two more to be gone.
        self.step = step = max(1, settings.erase_within // 10_000)
        """The milliseconds after which a write goes to a new file."""
        rolled = {"segment.ms": step, "file.delete.delay.ms": min(step, 60_000)}
        compacted = rolled | {"max.compaction.lag.ms": step, "delete.retention.ms": 4 * step}
        roomy = {"max.message.bytes": 1_048_588}
        kept = {"cleanup.policy": "delete", "retention.ms": str(_FOR_EVER), "retention.bytes": str(_FOR_EVER)}
        at_once = {"min.compaction.lag.ms": "0"}
        retention = (settings.rejects_retention or settings.erase_within // 2) // 1000

        self.events = Topic(settings.events_topic)
        self.packs = Topic(f"{settings.group}-packs", kept, rolled, roomy)
        self.changelog = Topic(
            f"{settings.group}-segments-changelog",
            kept | {"message.timestamp.type": "CreateTime"},
            rolled,
            roomy,
        )
        self.settings = Topic(f"{settings.group}-settings", kept)
        self.estimates = Topic(
            settings.estimates_topic, at_once | {"cleanup.policy": "compact"}, compacted, roomy
        )
        self.rejects = Topic(
            settings.rejects_topic or f"{settings.events_topic}-rejected",
            {"cleanup.policy": "delete"},
            rolled | {"retention.ms": retention},
            roomy,
        )
        self.ours = (self.packs, self.changelog, self.settings, self.estimates, self.rejects)
        if len({topic.name for topic in (self.events, *self.ours)}) <= len(self.ours):
            raise StreamprocError(
                "the topics for events, estimates and rejects, and the group's own, must all differ: "
                "check --events-topic, --estimates-topic and --rejects-topic"
            )


async def partition_counts(cluster: Cluster) -> dict[str, int]:
    """The topics that exist. Asking for one by name would have many brokers create it, wrongly."""
    listed = await cluster.ask("list topics", cluster.admin.describe_topics)
    return {topic["topic"]: len(topic["partitions"]) for topic in listed if topic["partitions"]}


async def create(cluster: Cluster, wanted: dict[str, tuple[int, dict[str, str]]]) -> dict[str, int]:
    """Create those of some topics (name: partitions, configuration) that are missing; give all the counts."""
    counts = await partition_counts(cluster)
    if not (missing := [name for name in wanted if name not in counts]):
        return counts
    brokers = len((await cluster.ask("list brokers", cluster.admin.describe_cluster))["brokers"])
    copies = cluster.settings.replication_factor or min(_MOST_COPIES, brokers)
    # With three copies, a write that was acknowledged outlives any one broker.
    safe = {"min.insync.replicas": "2"} if copies >= _MOST_COPIES else {}
    new = [NewTopic(name, wanted[name][0], copies, topic_configs=wanted[name][1] | safe) for name in missing]
    reply = await cluster.ask("create topics", partial(cluster.admin.create_topics, new))
    for name, code, message in reply.topic_errors:
        if not code:
            log.info("created topic %s: %d partitions, replication factor %d", name, wanted[name][0], copies)
        elif code != errors.TopicAlreadyExistsError.errno:
            config = "".join(f" --config {key}={value}" for key, value in wanted[name][1].items())
            raise StreamprocError(
                f"Kafka refused to create topic {name}: {message or errors.for_code(code).__name__} "
                f"Mend that, or create it yourself: kafka-topics.sh --create --topic {name} "
                f"--partitions {wanted[name][0]}{config}"
            )

    async def appeared() -> dict[str, int]:
        while not (counts := await partition_counts(cluster)).keys() >= wanted.keys():
            await asyncio.sleep(0.05)
        return counts

    return await cluster.ask("show the new topics", appeared)


async def conform(cluster: Cluster, topic: Topic, partitions: int) -> None:
    """Give an existing topic the configuration that it needs, unless that could harm others' records."""
    resource = ConfigResource(ConfigResourceType.TOPIC, topic.name)

    async def describe() -> Any:
        code, _, _, _, entries = (await cluster.admin.describe_configs([resource]))[0].resources[0]
        if code:
            raise errors.for_code(code)(topic.name)
        return entries

    entries = await cluster.ask(f"describe topic {topic.name}", describe)
    if not (unmet := topic.unmet({name: value for name, value, *_ in entries})):
        return
    changes = ",".join(
        f"{key}=[{value}]" if "," in value else f"{key}={value}" for key, value in unmet.items()
    )
    command = f"kafka-configs.sh --alter --topic {topic.name} --add-config '{changes}'"
    if "cleanup.policy" in unmet and any(
        (await cluster.ends([topic[n] for n in range(partitions)])).values()
    ):
        raise StreamprocError(
            f"topic {topic.name} already has records, and needs cleanup.policy={unmet['cleanup.policy']}. "
            f"Choose another topic, or change it: {command}"
        )
    # This request replaces all that was set on the topic.
    own = {name: value for name, value, _, source, *_ in entries if source == _SET_ON_THE_TOPIC}
    changed = ConfigResource(ConfigResourceType.TOPIC, topic.name, own | unmet)
    (reply,) = await cluster.ask("configure topics", partial(cluster.admin.alter_configs, [changed]))
    code, message, *_ = reply.resources[0]
    if code:
        raise StreamprocError(
            f"topic {topic.name} would lose state or keep erased users, and Kafka refused to change it "
            f"({message or errors.for_code(code).__name__}). Lengthen --erase-within, or run: {command}"
        )
    log.warning("changed topic %s: %s", topic.name, changes)
