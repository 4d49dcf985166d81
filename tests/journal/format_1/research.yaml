# Edit freely: a running engine reads this again before each experiment.
version: 1
goal: Make it smaller
command: sh bench.sh
metric: size
direction: lower
unit: ''
metric_regex: ''
timeout: null
scope:
- value
- crash
- broken
protect: []
setup: ''
build: ''
checks: '[ ! -e broken ]'
checks_timeout: 300
holdout: ''
limit:
- size>0
link: []
carry: []
cwd: .
env: {}
wrap: ''
noise: none
rigor: standard
min_effect: '0'
min_effect_per_100_lines: '0'
warmup: auto
measure: trees
screen: ''
early_stop: auto
shelf: auto
instructions: ''
profiler: ''
