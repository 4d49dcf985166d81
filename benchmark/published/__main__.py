from benchmark.published.table import measure, missed_targets, section
from benchmark.reporting import conclude

print(section(results := measure()))
raise SystemExit(conclude("published", results, missed_targets(results)))
