import random

from aiokafka.partitioner import DefaultPartitioner

from streamproc.kafka.partitioning import partitions_of, rows_by_partition


def test_keys_fall_where_kafkas_clients_put_them():
    draw = random.Random(0)
    keys = [draw.randbytes(draw.randrange(40)) for _ in range(2000)] + ["Zoë".encode()]
    for count in (1, 8, 13, 4096):
        choices = list(range(count))
        expected = [DefaultPartitioner()(key, choices, choices) for key in keys]
        found = partitions_of(keys, count)
        assert found.tolist() == expected
        grouped = {number: rows.tolist() for number, rows in rows_by_partition(found).items()}
        assert grouped == {n: [row for row, each in enumerate(expected) if each == n] for n in set(expected)}
