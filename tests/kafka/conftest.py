from tests.kafka.fixtures import broker, site  # noqa: F401
