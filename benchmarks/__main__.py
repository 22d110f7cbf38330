"""`make bench [ARGS="name ..."]`: runs each `bench_<name>.py` here, which prints Markdown tables."""

import sys
from importlib import import_module
from pathlib import Path

known = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))
if unknown := set(sys.argv[1:]) - set(known):
    sys.exit(f"no benchmark {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
for name in sys.argv[1:] or known:
    import_module(f"benchmarks.bench_{name}").run()
