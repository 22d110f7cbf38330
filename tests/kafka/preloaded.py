"""Imported once by the process that workers are forked from, which saves each some seconds of starting."""

import gc

import streamproc.cli.serve
import streamproc.kafka.worker
import streamproc.web.server
from streamproc.engine import warm_up
from streamproc.ingest import records
from streamproc.settings import Settings

warm_up(Settings.of(window="14d"))
records.warm_up()
streamproc.kafka.partitioning.partitions_of([b"warm"], 1)
gc.freeze()
