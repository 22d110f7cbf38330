"""Imported once by the process that workers are forked from, which saves each some seconds of starting."""

import gc
import subprocess
import sys

import streamproc.cli.serve
import streamproc.kafka.worker
import streamproc.web.server
from streamproc.engine import warm_up
from streamproc.settings import Settings

warm_up(Settings.of(window="14d"))
# Decoding starts polars' threads, which a fork would lack. So its kernels are only put in the disk cache.
subprocess.run([sys.executable, "-c", "from streamproc.ingest import records; records.warm_up()"], check=True)
streamproc.kafka.partitioning.partitions_of([b"warm"], 1)
gc.freeze()
