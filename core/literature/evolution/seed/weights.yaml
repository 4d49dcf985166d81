# How much a channel's results count. The heaviest are asked first. Unlisted: 0.4 for a site search, else 1.
local: 1.5
arxiv: 1.0
semantic_scholar: 1.0
openalex: 1.0
huggingface: 0.9
openreview: 0.8
crossref: 0.75
github: 0.75
web: 0.75
stackexchange: 0.7
github_issues: 0.65
citation_graph: 0.65
hackernews: 0.6
pubmed: 0.6
wikipedia: 0.55
blogs: 0.5
reddit: 0.45
